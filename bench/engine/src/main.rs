//! The policy engine beside Cedar and Casbin. It prints every round as JSON, for `./x bench engine` to judge.

mod casbin;
mod cedar;
mod keelward;
mod world;

use std::{collections::BTreeMap, env, fs, hint::black_box, time::Instant};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use self::{
    casbin::Casbin,
    cedar::Cedar,
    world::{Ask, World},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 5;
const LOAD_ROUNDS: usize = 3;
const REQUESTS: usize = 5_000;
/// For the peers that read the whole policy at every decision.
const FEW_REQUESTS: usize = 40;
/// One pass of Keelward's over the requests is too brief to time.
const PASSES: usize = 100;

/// Seconds or bytes, one value a round.
type Samples = BTreeMap<&'static str, Vec<f64>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let samples = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["decide", bindings] => decide(&World::new(bindings.parse()?))?,
        ["grow", few, many] => grow(&World::new(few.parse()?), &World::new(many.parse()?))?,
        ["load", bindings] => load(&World::new(bindings.parse()?))?,
        ["memory", bindings] => memory(World::new(bindings.parse()?))?,
        _ => bail!("usage: decide BINDINGS | grow FEW MANY | load BINDINGS | memory BINDINGS"),
    };
    println!("{}", serde_json::to_string(&samples)?);
    Ok(())
}

/// The seconds that a decision takes. Every answer is checked, which also keeps it from being optimised away.
fn time<R>(engine: &str, asks: &[Ask], requests: &[R], passes: usize, allows: impl Fn(&R) -> bool) -> Result<f64> {
    let start = Instant::now();
    for _ in 0..passes {
        for (index, (ask, request)) in asks.iter().zip(requests).enumerate() {
            ensure!(allows(black_box(request)) == ask.allowed, "{engine} gives the wrong answer to request {index}");
        }
    }
    Ok(start.elapsed().as_secs_f64() / (passes * requests.len()) as f64)
}

/// Prepares Keelward's decisions, and gives a function that times one round of them.
fn keelward_round(world: &World) -> Result<impl FnMut() -> Result<f64> + use<>> {
    let (policy, asks) = (keelward::load(&keelward::text(world))?, world.asks(REQUESTS));
    let mut questions = asks.iter().map(keelward::question).collect::<Result<Vec<_>>>()?;
    Ok(move || -> Result<f64> {
        let (requests, now) = (keelward::requests(&policy, &mut questions)?, Timestamp::now());
        time("Keelward", &asks, &requests, PASSES, |request| policy.decide(request, now).is_allowed())
    })
}

fn decide(world: &World) -> Result<Samples> {
    let asks = world.asks(REQUESTS);
    let mut ours = keelward_round(world)?;
    let cedar = Cedar::load(&cedar::text(world), world)?;
    let sliced = asks.iter().map(|ask| Ok((cedar::request(ask)?, cedar.slice(world, ask.person)?)));
    let sliced = sliced.collect::<Result<Vec<_>>>()?;
    let casbin = Casbin::load(world)?;
    let triples: Vec<_> = asks[..FEW_REQUESTS].iter().map(casbin::request).collect();

    let mut samples = Samples::new();
    let mut record = |name, value| samples.entry(name).or_default().push(value);
    for _ in 0..ROUNDS {
        record("keelward", ours()?);
        record("cedar_sliced", time("Cedar", &asks, &sliced, 1, |(request, slice)| cedar.allows(request, slice))?);
        let few = &sliced[..FEW_REQUESTS];
        record("cedar", time("Cedar", &asks, few, 1, |(request, _)| cedar.allows(request, &cedar.policies))?);
        record("casbin", time("Casbin", &asks, &triples, 1, |request| casbin.allows(request))?);
    }
    Ok(samples)
}

fn grow(few: &World, many: &World) -> Result<Samples> {
    let (mut few, mut many) = (keelward_round(few)?, keelward_round(many)?);
    let mut samples = Samples::new();
    for _ in 0..ROUNDS {
        samples.entry("few").or_default().push(few()?);
        samples.entry("many").or_default().push(many()?);
    }
    Ok(samples)
}

/// From text in memory to an engine that can decide. Dropping it is not timed.
fn load(world: &World) -> Result<Samples> {
    fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
        let start = Instant::now();
        let _loaded = black_box(work()?);
        Ok(start.elapsed().as_secs_f64())
    }
    let (yaml, policies) = (keelward::text(world), cedar::text(world));
    let mut samples = Samples::new();
    for _ in 0..LOAD_ROUNDS {
        samples.entry("keelward").or_default().push(seconds(|| keelward::load(&yaml))?);
        samples.entry("cedar").or_default().push(seconds(|| Cedar::load(&policies, world))?);
    }
    Ok(samples)
}

/// The whole process, once it holds nothing but the compiled policy: an upper bound on the policy's own size.
fn memory(world: World) -> Result<Samples> {
    let policy = keelward::load(&keelward::text(&world))?;
    drop(world);
    let status = fs::read_to_string("/proc/self/status")?;
    black_box(&policy);
    let bytes = |field: &str| -> Result<Vec<f64>> {
        let line = status.lines().find_map(|line| line.strip_prefix(field)).context("the kernel reports no memory")?;
        Ok(vec![line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0])
    };
    Ok(Samples::from([("resident", bytes("VmRSS:")?), ("peak", bytes("VmHWM:")?)]))
}
