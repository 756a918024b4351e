//! A seeded script of what awkward users do.

use fastrand::Rng;
use itertools::Itertools;

const USERS: [&str; 4] = ["alice", "bob", "carol", "dave"];

/// A command may come too late for its job, and then only fails.
const PRELUDE: &str = r#"
as() { USER=$1 LOGNAME=$1 setpriv --reuid="$1" --regid="$1" --init-groups "${@:2}"; }
submit() { id=$(as "$1" sbatch --parsable -t 5 "${@:2}") || id=0; }
running() { for _ in {1..40}; do [[ $(squeue -h -j "$id" -o %T) != *RUNNING* ]] || return 0; sleep 0.25; done; }
"#;

/// A word for bash, of any bytes but zero.
fn text(random: &mut Rng) -> String {
    let piece = |random: &mut Rng| -> Vec<u8> {
        match random.u8(0..8) {
            0 => b"\n".repeat(random.usize(1..400)),
            1 => b"\x1f".repeat(random.usize(1..700)),
            2 => b"\n1|x|cpu=0|COMPLETED|2020-01-01T00:00:00\n1\x1fx\x1fCOMPLETED\x1f\n".into(),
            3 => b"\nJobID|State\nsacct: error: no\r\n\nJobId=1 JobName=x\n".into(),
            4 => "größe-模拟-🚀'\"\\%s`;--".into(),
            _ => (0..random.usize(1..60)).map(|_| random.u8(1..)).collect(),
        }
    };
    let bytes = (0..random.usize(1..4)).flat_map(|_| piece(random)).take(900);
    format!("$'{}'", bytes.map(|byte| format!("\\x{byte:02x}")).join(""))
}

/// One user's job, and what is then done to it.
fn episode(kind: usize, random: &mut Rng) -> String {
    let user = USERS[random.usize(..USERS.len())];
    let (name, comment, step_name) = (text(random), text(random), text(random));
    let submit = format!("submit {user} -J {name} --comment {comment} -c {}", random.u8(1..3));
    let (seconds, pause) = (random.u8(2..7), random.u8(1..4));
    let work = format!(
        "--wrap 'srun -J \"$STEP\" sleep {seconds} #'{}",
        text(random).replace("\\x0a", "\\x0a#")
    );
    // A job that is requeued after it has finished is charged for less than slurmdbd has.
    let until_requeued = work.replacen("sleep ", "sleep $((SLURM_RESTART_COUNT ? 0 : 3))", 1);
    let submit = format!("STEP={step_name} {submit}");
    match kind {
        0 => format!("{submit} {work}"),
        1 => format!("{submit} --wrap \"$(seq -f ': line %g' 300; echo sleep {seconds})\""),
        2 => format!("{submit} --wrap 'scontrol hold $SLURM_JOB_ID; sleep {seconds}'"),
        3 => format!("{submit} -H {work}; sleep {pause}; as {user} scontrol release $id"),
        4 => format!("{submit} -H {work}; sleep {pause}; as {user} scancel $id"),
        5 => format!(
            "{submit} -a 0-5%3 {work}; running; as {user} scontrol hold $id; sleep {pause}; scontrol release $id"
        ),
        6 => format!("{submit} -a 1-9%2 {work}; running; sleep {pause}; as {user} scancel $id"),
        7 => format!("{submit} --requeue {until_requeued}; running; sleep 1; scontrol requeue $id"),
        8 => format!(
            "{submit} --requeue {until_requeued}; running; sleep 1; scontrol requeuehold $id"
        ),
        9 => format!(
            "{submit} {work}; running; scontrol suspend $id; sleep {pause}; scontrol resume $id"
        ),
        10 => format!(
            "{submit} -p gpu -N2 --gres=gpu:1 --wrap 'sleep {pause}; scontrol update JobId=$SLURM_JOB_ID NumNodes=1; sleep {seconds}'"
        ),
        11 => format!("{submit} {work} : -p gpu -n1 --gres=gpu:1"),
        12 => format!(
            "{submit} {work}; running; as {user} scontrol update JobId=$id Comment={}",
            text(random)
        ),
        // A refused submission may use up an id.
        13 => format!(
            "{submit} --mem=9T {work}; {submit} --begin=2105-12-30 {work}; sleep {pause}; scancel $id"
        ),
        _ => {
            format!("as {user} timeout 20 srun -t 1 -J {name} --comment {comment} sleep {seconds}")
        }
    }
}

/// Each kind of episode twice, at moments spread over `length_s`.
pub fn script(random: &mut Rng, length_s: u32) -> String {
    const KINDS: usize = 15;
    let episodes = (0..2 * KINDS).map(|number| {
        let episode = episode(number % KINDS, random);
        format!("(sleep {}.{}; {episode}) &", random.u32(..length_s), random.u8(..10))
    });
    format!("{PRELUDE}\n{}\nwait\n", episodes.collect_vec().join("\n"))
}
