//! `tenter serve` with its journal on, beside `opa run --server` on equal rules.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::kit::{Kit, Project, output, tenter};
use crate::timing::median;

const CONNECTIONS: usize = 64;
/// The calls are spread over this many runs.
const RUNS: usize = 1000;
/// Each tool has a rule that allows it, and one that denies an order which does not start with `A`.
const TOOLS: usize = 25;
const OPA: &str = "OPA, recording nothing";

/// A server, and what `calls.lua` needs to know of it.
struct Server {
    name: &'static str,
    process: Process,
    database: Option<Database>,
    url: String,
    script_arguments: Vec<String>,
    project: Project,
    rounds: Vec<Round>,
}

struct Round {
    calls: f64,
    seconds: f64,
    p99_ms: f64,
    /// The processor time of the server, and that of its database.
    cpu_seconds: [f64; 2],
}

pub(crate) fn measure(kit: &Kit) -> Result<()> {
    let runs = kit.scaled(RUNS);
    let mut servers = [
        opa(kit, OPA, &[])?,
        opa(kit, "OPA, with its decision log on stderr", &["--set", "decision_logs.console=true"])?,
        serve(kit, "Tenter, SQLite", 0, false, runs)?,
        serve(kit, "Tenter, SQLite, a Rust plugin", 1, false, runs)?,
        serve(kit, "Tenter, PostgreSQL", 0, true, runs)?,
        serve(kit, "Tenter, PostgreSQL, a Rust plugin", 1, true, runs)?,
    ];
    let bytes_before = servers.iter().map(Server::stored_bytes).collect::<Result<Vec<_>>>()?;
    for _ in 0..if kit.quick { 1 } else { 3 } {
        for server in &mut servers {
            let round = server.load(if kit.quick { 1 } else { 3 })?;
            server.rounds.push(round);
        }
    }

    println!(
        "\n| Server | Calls a second | Over OPA | 99th percentile, ms | CPU a call, µs | Its database's | Bytes a call |"
    );
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    let rate_of_opa = servers[0].median(|round| round.calls / round.seconds);
    for (server, bytes_before) in servers.iter().zip(bytes_before) {
        let rate = server.median(|round| round.calls / round.seconds);
        let cpu = [0, 1].map(|of| server.median(|round| round.cpu_seconds[of] / round.calls * 1e6));
        let calls: f64 = server.rounds.iter().map(|round| round.calls).sum();
        println!(
            "| {} | {rate:.0} | {:.2} | {:.0} | {:.0} | {:.0} | {:.0} |",
            server.name,
            rate / rate_of_opa,
            server.median(|round| round.p99_ms),
            cpu[0],
            cpu[1],
            (server.stored_bytes()? - bytes_before) / calls,
        );
    }
    Ok(())
}

impl Server {
    fn load(&self, seconds: u32) -> Result<Round> {
        let cpu_seconds = || -> Result<[f64; 2]> {
            let database = self.database.as_ref().map(|database| database.process.cpu_seconds());
            Ok([self.process.cpu_seconds()?, database.transpose()?.unwrap_or(0.0)])
        };
        let before = cpu_seconds()?;
        let mut wrk = Command::new("wrk");
        wrk.args([
            "-t1",
            &format!("-c{CONNECTIONS}"),
            &format!("-d{seconds}"),
            "--timeout=10",
            "-s",
        ]);
        wrk.args(["calls.lua", &self.url, "--"]);
        let report = output(wrk.args(&self.script_arguments))?;
        let after = cpu_seconds()?;
        let figures = report.lines().last().unwrap_or_default().split_whitespace().map(str::parse);
        let [allowed, denied, wrong, micros, p99] = figures.collect::<Result<Vec<f64>, _>>()?[..]
        else {
            anyhow::bail!("wrk printed {report}");
        };
        let is_half_denied = (allowed - denied).abs() <= CONNECTIONS as f64;
        ensure!(wrong == 0.0 && is_half_denied, "{} gave wrong answers: {report}", self.name);
        Ok(Round {
            calls: allowed + denied,
            seconds: micros / 1e6,
            p99_ms: p99 / 1e3,
            cpu_seconds: [0, 1].map(|of| after[of] - before[of]),
        })
    }

    fn median(&self, figure: impl Fn(&Round) -> f64) -> f64 {
        median(self.rounds.iter().map(figure).collect())
    }

    fn stored_bytes(&self) -> Result<f64> {
        let Some(Database { url, .. }) = &self.database else {
            return Ok(
                fs::metadata(self.project.home().join("journal.db")).map_or(0, |it| it.len())
                    as f64,
            );
        };
        let size = "SELECT pg_database_size(current_database())";
        Ok(output(Command::new("psql").args(["-XAt", url, "-c", size]))?.trim().parse()?)
    }
}

fn serve(
    kit: &Kit,
    name: &'static str,
    plugins: usize,
    on_postgres: bool,
    runs: usize,
) -> Result<Server> {
    let rules = (0..TOOLS).map(|n| {
        format!(
            "[[gate.rule]]\nallow = 'call(refund{n})'\n\
             [[gate.rule]]\ndeny = 'call(refund{n})'\nunless = {{ order = 'A*' }}\n"
        )
    });
    let project =
        kit.project_with(&format!("{}{}", kit.plugins(plugins), rules.collect::<String>()))?;
    let database = on_postgres.then(|| Database::start(&project.home())).transpose()?;
    let command = |arguments: &[&str]| -> Result<Command> {
        let mut command = Command::new(tenter()?);
        command.args(arguments).arg("--json").arg("--config").arg(project.config.path());
        command.env("TENTER_HOME", project.home());
        command.env("TENTER_DATABASE_URL", database.as_ref().map_or("", |database| &database.url));
        Ok(command)
    };
    let issued: Value =
        output(&mut command(&["token", "create", "bench", "--role=agent"])?)?.parse()?;
    let token = issued["token"].as_str().context("no token")?;
    let mut server = command(&["serve", "--listen=127.0.0.1:0", "--rate=1000000"])?;
    let mut process = Process(server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
    let mut announced = String::new();
    BufReader::new(process.0.stdout.take().context("no stdout")?).read_line(&mut announced)?;
    let url = announced.parse::<Value>()?["url"].as_str().context("no URL")?.to_owned();

    let (runtime, client) = (Runtime::new()?, reqwest::Client::builder().no_proxy().build()?);
    let mut script_arguments = vec![token.to_owned(), "%s".into()];
    for _ in 0..runs {
        let opening = client.post(format!("{url}/v1/runs")).bearer_auth(token);
        let run: Value = runtime.block_on(async { opening.send().await?.text().await })?.parse()?;
        script_arguments.push(format!("/v1/runs/{}/calls", run["id"].as_str().context("no run")?));
    }
    Ok(Server { name, process, database, url, script_arguments, project, rounds: Vec::new() })
}

fn opa(kit: &Kit, name: &'static str, flags: &[&str]) -> Result<Server> {
    let rules = (0..TOOLS).map(|n| {
        let tool = format!("input.tool == {}", json!(format!("refund{n}")));
        format!("allowed if {tool}\ndenied if {{ {tool}; not startswith(input.arguments.order, \"A\") }}\n")
    });
    let verdict =
        "verdict := \"deny\" if { denied } else := \"allow\" if { allowed } else := \"ask\"";
    let project = kit.project_with("")?;
    let policy = project.root().join("policy.rego");
    fs::write(&policy, format!("package tenter\n{}{verdict}\n", rules.collect::<String>()))?;

    let port = free_port()?;
    let mut opa = Command::new(env::var_os("TENTER_OPA").context("run this through `make bench`")?);
    opa.args(["run", "--server", "--skip-version-check", "--log-level=error"]).args(flags);
    let process = Process(
        opa.arg(format!("--addr=127.0.0.1:{port}")).arg(policy).stderr(Stdio::null()).spawn()?,
    );
    wait_until(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok())?;
    let script_arguments =
        ["none", r#"{"input":%s}"#, "/v1/data/tenter/verdict"].map(String::from).into();
    let url = format!("http://127.0.0.1:{port}");
    Ok(Server { name, process, database: None, url, script_arguments, project, rounds: Vec::new() })
}

/// PostgreSQL with its default settings, so that each commit waits for the disk.
struct Database {
    process: Process,
    url: String,
}

impl Database {
    fn start(folder: &Path) -> Result<Self> {
        let (data, port) = (folder.join("postgres"), free_port()?);
        output(
            Command::new("initdb")
                .args(["-Utenter", "-Atrust", "-EUTF8", "--no-locale", "-ND"])
                .arg(&data),
        )?;
        let mut postgres = Command::new("postgres");
        postgres.args(["-h127.0.0.1", &format!("-p{port}"), "-k", "", "-D"]).arg(data);
        let process = Process(postgres.stderr(Stdio::null()).spawn()?);
        let url = format!("postgres://tenter@127.0.0.1:{port}/postgres?sslmode=disable");
        wait_until(|| output(Command::new("psql").args(["-X", &url, "-c", "SELECT 1"])).is_ok())?;
        Ok(Self { process, url })
    }
}

/// A process that is stopped when this is dropped.
struct Process(Child);

impl Process {
    /// The processor time of the process and of its children so far.
    fn cpu_seconds(&self) -> Result<f64> {
        const TICKS_PER_SECOND: f64 = 100.0;
        let id = self.0.id().to_string();
        let children = fs::read_to_string(format!("/proc/{id}/task/{id}/children"))?;
        let mut ticks = 0.0;
        for id in children.split_whitespace().chain([id.as_str()]) {
            let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
            // These four are the time in user and kernel mode, its own and that of ended children.
            let fields =
                stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(4);
            ticks += fields.map(str::parse::<f64>).sum::<Result<f64, _>>()?;
        }
        Ok(ticks / TICKS_PER_SECOND)
    }
}

impl Drop for Process {
    /// PostgreSQL takes SIGINT as an order to end its children too, and the others simply stop.
    fn drop(&mut self) {
        let _ = Command::new("sh").args(["-c", "kill -INT $0", &self.0.id().to_string()]).status();
        let _ = self.0.wait();
    }
}

fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

fn wait_until(mut is_ready: impl FnMut() -> bool) -> Result<()> {
    let mut attempts = (0..600).inspect(|_| thread::sleep(Duration::from_millis(50)));
    attempts.any(|_| is_ready()).then_some(()).context("a server did not start")
}
