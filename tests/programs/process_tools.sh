#!/bin/bash
# The tools that read /proc and /sys find this script's processes and the host's processors.
set -eu

for tool in ps pgrep top free lscpu; do
    command -v "$tool" >/dev/null || { echo "$tool is not installed" >&2; exit 77; }
done

nice -n 19 sleep 1000 &
child=$!
until [[ $(ps -o state=,comm= -p $child) == "S sleep" ]]; do sleep 0.01; done
ps -o user,ni,nlwp,state,comm,args -p $child
(($(ps -o ppid= -p $child) == $$ && $(ps -o rss= -p $child) > 0 && $(ps -o etimes= -p $child) < 60))
(($(pgrep -P $$ -fx 'sleep 1000') == child))
top -bn1 -p $child | awk -v id=$child '$1 == id { print $3, $4, $8, $12 }'
kill -STOP $child
until [[ $(ps -o state= -p $child) == T ]]; do sleep 0.01; done
kill $child
kill -CONT $child
wait $child || echo "ended: $?"

free | awk '$1 == "Mem:" { print $2 }'
lscpu --parse=cpu,core,socket,node,cache
lscpu --caches
