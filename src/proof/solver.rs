//! An SMT solver in a subprocess.

use crate::failure::Failure;
use gmir_prover::{Answer, Prover, Question, Solver};
use indicatif::ProgressBar;
use rayon::prelude::*;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

#[derive(clap::Args, Clone, Debug)]
pub struct SolverArgs {
    /// A solver that reads SMT-LIB on its standard input, with its arguments
    #[arg(long, value_name = "COMMAND", env = "GMIR_SOLVER", default_value = DEFAULT_SOLVER)]
    solver: String,
    /// The number of threads, each with its own solver [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Shows each question to the solver, with its answer and its time
    #[arg(long)]
    trace: bool,
}

/// A solver that gets less than this share of a processor is taken to hang.
const MAX_SLOWDOWN: u32 = 16;
const DEFAULT_SOLVER: &str = "z3";

impl Default for SolverArgs {
    fn default() -> SolverArgs {
        SolverArgs {
            solver: std::env::var("GMIR_SOLVER").unwrap_or(DEFAULT_SOLVER.into()),
            threads: None,
            trace: false,
        }
    }
}

/// Reads a time limit in seconds.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 1e6);
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected a number of seconds, from 0 to a million".into())
}

impl SolverArgs {
    /// Maps `items` on several threads, under a progress bar.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        clock: Clock,
        work: impl Fn(&T, &mut Prover) -> R + Sync,
    ) -> Result<Vec<R>, Failure> {
        if self.trace {
            let log = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(io::stderr);
            let _ = log.with_target(false).with_level(false).without_time().try_init();
        }
        let mut first = Subprocess { command: self.solver.clone(), clock, session: None };
        first.probe().map_err(|error| {
            Failure::usage(format!(
                "cannot use the solver `{}`: {error}\nInstall z3 (apt-get install z3, or brew install z3), or name \
                 another with --solver.",
                self.solver
            ))
        })?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from)).build();
        let (idle, bar) = (Mutex::new(vec![Prover::new(Box::new(first))]), ProgressBar::new(items.len() as u64));
        let provers = || idle.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let one = |item: &T| {
            let start = || Prover::new(Box::new(Subprocess { command: self.solver.clone(), clock, session: None }));
            let mut prover = provers().pop().unwrap_or_else(start);
            let result = work(item, &mut prover);
            provers().push(prover);
            bar.inc(1);
            result
        };
        let results = pool.map_err(Failure::usage)?.install(|| items.par_iter().with_max_len(1).map(one).collect());
        bar.finish_and_clear();
        Ok(results)
    }
}

/// What a time limit counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Wall,
    /// The solver's own time on a processor, where the system tells it, so that a busy machine proves the same rules.
    Processor,
}

/// Solvers differ in how they take a time limit, so one that overruns is ended, and started again when needed.
struct Subprocess {
    command: String,
    clock: Clock,
    session: Option<Session>,
}

/// Threads do the writing and the reading, so that neither can outlast a deadline.
struct Session {
    child: Child,
    input: Sender<String>,
    lines: Receiver<String>,
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Session {
    fn start(command: &str) -> io::Result<Session> {
        let mut words: Vec<&str> = command.split_whitespace().collect();
        if let [program] = words[..]
            && program.ends_with("z3")
        {
            words.extend(["-in", "-memory:4096"]);
        }
        let (program, arguments) = words.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let mut command = Command::new(program);
        // glibc would give the heap back after each question, and taking it again is half of z3's time on small ones.
        command.envs([("MALLOC_TRIM_THRESHOLD_", "268435456"), ("MALLOC_MMAP_THRESHOLD_", "33554432")]);
        let mut child =
            command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let ((input, scripts), (sender, lines)) = (channel::<String>(), channel());
        if let (Some(mut stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) {
            std::thread::spawn(move || scripts.iter().try_for_each(|script| stdin.write_all(script.as_bytes())));
            std::thread::spawn(move || {
                BufReader::new(stdout).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
            });
        }
        Ok(Session { child, input, lines })
    }

    fn processor_time(&self) -> Option<Duration> {
        let text = std::fs::read_to_string(format!("/proc/{}/schedstat", self.child.id())).ok()?;
        text.split(' ').next()?.parse().ok().filter(|nanoseconds| *nanoseconds > 0).map(Duration::from_nanos)
    }

    /// Sends commands, and reads one reply.
    fn exchange(&mut self, commands: String, limit: Duration, clock: Clock) -> io::Result<String> {
        let (start, before) =
            (Instant::now(), (clock == Clock::Processor).then(|| self.processor_time().unwrap_or_default()));
        self.input.send(commands).map_err(|_| io::Error::other("it has ended"))?;
        let mut reply = String::new();
        while reply.trim().is_empty() || reply.matches('(').count() > reply.matches(')').count() {
            let used = before.and_then(|before| Some(self.processor_time()?.saturating_sub(before)));
            let spent = used.map_or(start.elapsed(), |used| used.max(start.elapsed() / MAX_SLOWDOWN));
            match self.lines.recv_timeout(limit.saturating_sub(spent)) {
                Ok(line) => reply += &line,
                Err(RecvTimeoutError::Timeout) if spent < limit => continue,
                Err(_) => return Err(io::Error::other("it gave no answer")),
            }
            reply.push(' ');
        }
        Ok(reply)
    }

    fn ask(&mut self, question: &Question, limit: Duration, clock: Clock) -> io::Result<Answer> {
        let commands = format!("(reset)\n(set-option :produce-models true)\n{}(check-sat)\n", question.script);
        match self.exchange(commands, limit, clock)?.trim() {
            "unsat" => Ok(Answer::Unsatisfiable),
            "unknown" => Ok(Answer::Unknown),
            "sat" if question.variables.is_empty() => Ok(Answer::Satisfiable(Vec::new())),
            "sat" => {
                let commands = format!("(get-value ({}))\n", question.variables.join(" "));
                let reply = self.exchange(commands, Duration::from_secs(2), clock)?;
                Ok(Answer::Satisfiable(reply.split([' ', '(', ')']).filter_map(bit_vector).collect()))
            }
            reply => Err(io::Error::other(format!("it answered `{reply}`"))),
        }
    }
}

fn bit_vector(word: &str) -> Option<u128> {
    let mut spellings = [("#x", 16), ("#b", 2), ("bv", 10)].into_iter();
    spellings.find_map(|(prefix, radix)| u128::from_str_radix(word.strip_prefix(prefix)?, radix).ok())
}

impl Subprocess {
    fn try_ask(&mut self, question: &Question, limit: Duration) -> io::Result<Answer> {
        let mut session = self.session.take().map_or_else(|| Session::start(&self.command), Ok)?;
        let answer = session.ask(question, limit, self.clock)?;
        self.session = Some(session);
        Ok(answer)
    }

    /// Asks a question with a known answer, since a program that only says `unsat` would prove anything.
    fn probe(&mut self) -> io::Result<()> {
        let script = "(set-logic QF_BV)\n(declare-const x (_ BitVec 8))\n(assert (= (bvmul x #x03) #x15))\n".into();
        match self.try_ask(&Question { script, variables: vec!["x".into()] }, Duration::from_secs(20))? {
            Answer::Satisfiable(values) if values == [7] => Ok(()),
            _ => Err(io::Error::other("it gave a wrong answer to a simple question")),
        }
    }
}

impl Solver for Subprocess {
    fn ask(&mut self, question: &Question, limit: Duration) -> Answer {
        self.try_ask(question, limit).unwrap_or_else(|error| {
            tracing::debug!(%error, "the solver failed");
            Answer::Unknown
        })
    }
}
