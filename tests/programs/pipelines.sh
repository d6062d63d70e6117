#!/bin/bash
# bash's pipelines, substitutions, jobs and traps, with coreutils.
set -eu

seq 20000 | sort -r | awk '{ print $1 % 7 }' | sort -n | uniq -c | tee counts | sha256sum
yes | head -n 2
echo "${PIPESTATUS[*]}"
diff <(cut -c 9- counts) <(seq 0 6) && echo same
tr '[:lower:]' '[:upper:]' <<END
here $(printf '%03d' "$(wc -l <counts)")
END
{ echo a; (echo b); env echo c; } >log
cat log /dev/stdin <<<d

mkdir -p tree/{a,b}
head -c 300000 /dev/zero >tree/a/zeros
ln -s ../a/zeros tree/b/link
touch -d 2001-02-03 tree/a/zeros
folder=$(mktemp -d)
tar -cz tree | tar -xz -C "$folder"
cp -a "$folder/tree" copy
mv "$folder/tree" moved
rm -r "$folder"
find copy moved -printf '%p %y %l\n' | sort
stat -L -c '%s %a %Y' copy/b/link moved/b/link
seq 6 | xargs -P 3 -n 1 expr 10 + | sort | paste -s

trap 'echo trapped' USR1
kill -USR1 $$
(exit 3) &
wait $! || echo "job: $?"
timeout 0.02 sleep 100 || echo "timeout: $?"
mkfifo fifo
echo through >fifo &
cat fifo
wait
./missing 2>/dev/null || echo "missing: $?"
