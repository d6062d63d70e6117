use super::{Access::*, Reason::*, *};
use proptest::prelude::*;

const VENV: Reason = Installation { private: false };

fn plan(is_root: bool, wishes: &[(&str, Reason)]) -> Plan {
    plan_with_home("/home/ann", is_root, wishes)
}

fn plan_with_home(home: &str, is_root: bool, wishes: &[(&str, Reason)]) -> Plan {
    let wishes = [("/usr", System), ("/etc", System), ("/opt", System)].iter().chain(wishes);
    let wishes = wishes.map(|&(path, reason)| Wish { path: path.into(), is_folder: reason != Program, reason });
    Plan::new(wishes.collect(), &User { is_root, homes: vec![home.into()] })
}

fn at(plan: &Plan, path: &str) -> Access {
    plan.access(Path::new(path))
}

#[test]
fn the_working_folder_is_writable_unless_it_is_too_wide_or_the_systems() {
    for (folder, access) in [
        ("/home/ann/job", Write),
        ("/opt/app", Write),
        ("/usr/src/app", Write),
        ("/dev/shm/job", Write),
        ("/", Hidden),
        ("/home", Hidden),
        ("/home/ann", Hidden),
        ("/home/bob", Hidden),
        ("/home/bob/job", Write),
        ("/root", Hidden),
        ("/tmp", Write),
        ("/proc/1", Hidden),
        ("/etc/ssh", Read),
        ("/usr/bin", Read),
        ("/opt", Read),
    ] {
        assert_eq!(at(&plan(false, &[(folder, WorkingFolder)]), folder), access, "{folder}");
    }
}

#[test]
fn options_outrank_defaults_on_the_same_path() {
    let plan = plan(false, &[("/job", WorkingFolder), ("/job", NamedReadOnly), ("/v", VENV), ("/v", NamedWritable)]);
    assert_eq!([at(&plan, "/job/x"), at(&plan, "/v/x"), at(&plan, "/jobs")], [Read, Write, Hidden]);
}

#[test]
fn system_folders_stay_as_they_are_in_a_share_of_everything() {
    let plan = plan(true, &[("/", NamedWritable), ("/proc", KernelMount)]);
    assert_eq!([at(&plan, "/srv"), at(&plan, "/etc/shadow"), at(&plan, "/proc/1")], [Write, Public, Hidden]);
}

#[test]
fn an_installation_stays_read_only_in_the_working_folder_but_a_program_does_not() {
    let plan = plan(false, &[("/job", WorkingFolder), ("/job/.venv", VENV), ("/job/a.out", Program)]);
    assert_eq!([at(&plan, "/job/.venv/lib"), at(&plan, "/job/a.out")], [Read, Write]);
    assert!(plan.nests_read_only());
}

#[test]
fn root_keeps_its_private_installation_but_not_a_private_system_folder() {
    let private = Installation { private: true };
    let plan = plan(true, &[("/opt/env", private), ("/etc/ssl/private", private), ("/root/.pyenv", VENV)]);
    assert_eq!(
        [at(&plan, "/opt/env"), at(&plan, "/etc/ssl/private"), at(&plan, "/root/.pyenv")],
        [Read, Public, Public]
    );
}

#[test]
fn a_home_in_a_system_folder_is_hidden_like_any_other() {
    for home in ["/opt/me", "/usr/home/me"] {
        let [job, venv, key] = ["job", "venv", ".ssh/key"].map(|name| format!("{home}/{name}"));
        let plan = plan_with_home(home, false, &[(&job, WorkingFolder), (&venv, VENV)]);
        assert_eq!([&*job, &venv, &key, "/opt/x"].map(|path| at(&plan, path)), [Write, Read, Hidden, Read]);
        assert_eq!(at(&plan_with_home(home, false, &[(home, WorkingFolder)]), &key), Hidden);
        assert_eq!(at(&plan_with_home(home, false, &[(home, NamedWritable)]), &key), Write);
        assert_eq!(at(&plan_with_home(home, false, &[("/", NamedReadOnly)]), &key), Read);
    }
    for home in ["/usr", "/usr/sbin", "/usr/bin", "/usr/games", "/usr/local", "/usr/local/bin", "/opt"] {
        assert_eq!(at(&plan_with_home(home, false, &[]), home), Read, "{home}");
    }
}

fn wishes(reasons: &'static [Reason]) -> impl Strategy<Value = Vec<Wish>> {
    let wish = ("(/(home|ann|a|a-b|usr)){1,4}", prop::sample::select(reasons));
    prop::collection::vec(wish.prop_map(|(path, reason)| Wish { path: path.into(), is_folder: true, reason }), 0..10)
}

const ANY: &[Reason] = &[KernelMount, NamedReadOnly, NamedWritable, WorkingFolder, VENV, Supplement];

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_innermost_option_decides(wishes in wishes(&[NamedReadOnly, NamedWritable]), path in "(/(a|a-b|usr)){1,5}") {
        let holders = wishes.iter().filter(|wish| Path::new(&path).starts_with(&wish.path));
        let innermost = holders.min_by_key(|wish| (std::cmp::Reverse(wish.path.as_os_str().len()), wish.reason));
        let expected = innermost.map_or(Hidden, |wish| if wish.reason == NamedWritable { Write } else { Read });
        prop_assert_eq!(at(&Plan::new(wishes, &User::default()), &path), expected);
    }

    #[test]
    fn no_default_shows_the_home_folder(wishes in wishes(&[WorkingFolder, VENV, Supplement])) {
        let user = User { is_root: false, homes: vec!["/home/ann".into()] };
        prop_assert_eq!(at(&Plan::new(wishes, &user), "/home/ann/.ssh"), Hidden);
    }

    #[test]
    fn no_folder_that_can_be_moved_holds_a_region(wishes in wishes(ANY)) {
        let plan = Plan::new(wishes, &User::default());
        for folder in plan.regions().iter().flat_map(|region| region.path.ancestors()) {
            prop_assert!(plan.access(folder) != Write || plan.region(folder).is_some_and(|region| region.path == folder));
        }
    }

    #[test]
    fn the_order_of_wishes_does_not_matter(wishes in wishes(ANY)) {
        let backwards = Plan::new(wishes.iter().rev().cloned().collect(), &User::default());
        let forwards = Plan::new(wishes, &User::default());
        prop_assert_eq!(forwards.regions(), backwards.regions());
        prop_assert!(forwards.regions().is_sorted_by(|a, b| a.path < b.path));
    }
}
