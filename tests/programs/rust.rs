//! Rust's standard library: threads, channels, unwinding, files, child processes and the stack guard.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, hint, io, panic, thread};

fn descend(depth: u64) -> u64 {
    let frame = hint::black_box([depth; 64]);
    if frame[0] == u64::MAX { 0 } else { descend(depth + 1) + hint::black_box(&frame)[1] }
}

fn main() -> io::Result<()> {
    if env::args().len() > 1 {
        thread::spawn(|| descend(0)).join().unwrap();
    }

    let (sender, receiver) = mpsc::sync_channel(2);
    let sum: u64 = thread::scope(|scope| {
        for first in 0..4 {
            let sender = sender.clone();
            scope.spawn(move || (first..2000).step_by(4).for_each(|number| sender.send(number).unwrap()));
        }
        receiver.iter().take(2000).sum()
    });
    println!("{sum} {:?}", receiver.recv_timeout(Duration::from_millis(2)));

    panic::set_hook(Box::new(|_| {}));
    println!("{:?}", thread::spawn(|| panic!("caught")).join().unwrap_err().downcast::<&str>());

    fs::create_dir_all("a/b")?;
    fs::write("a/b/file", "pear\napple\n")?;
    fs::copy("a/b/file", "copy")?;
    fs::remove_dir_all("a")?;
    println!("{:?} {:?}", fs::metadata("copy")?.len(), fs::read("a/b/file").map_err(|error| error.kind()));

    let mut sort = Command::new("sort").args(["-", "copy"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    sort.stdin.take().unwrap().write_all(b"fig\n")?;
    println!("{:?}", sort.wait_with_output()?);

    let overflow =
        Command::new("sh").args(["-c", "ulimit -c 0; exec \"$0\" overflow"]).arg(env::current_exe()?).output()?;
    let noticed = String::from_utf8_lossy(&overflow.stderr).contains("has overflowed its stack");
    println!("{:?} {noticed}", overflow.status.signal());
    Ok(())
}
