// Holds many watches of one ConfigMap, over one HTTP/2 connection for each person.
//
//   node watcher.ts PLAN.json
//
// Runs until stdin closes, and prints:
//
//   heard VALUE COUNT          when every open watch has delivered the ConfigMap with this value
//   closed PERSON FIRST LAST   when all of a person's watches have ended, with times in seconds since 1970
import { readFileSync } from 'node:fs';
import { type ClientHttp2Session, connect } from 'node:http2';

// Each person opens one watch after another. In a burst, the gateway would shake hands with the cluster for each.
const PEOPLE_OPENING_AT_ONCE = 4;

interface Plan {
  origin: string;
  caFile: string;
  path: string;
  watchesEach: number;
  /** By person. */
  tokens: Record<string, string>;
}

const [planFile] = process.argv.slice(2);
if (planFile === undefined) {
  console.error('usage: node watcher.ts PLAN.json');
  process.exit(2);
}
process.stdin.on('end', () => process.exit()).resume();

const plan = JSON.parse(readFileSync(planFile, 'utf8')) as Plan;
const ca = readFileSync(plan.caFile);
const waiting = Object.entries(plan.tokens);
const deliveries = new Map<string, number>();
// Those that have yet to be opened count too, so that the first value is heard only when all are open.
let unended = waiting.length * plan.watchesEach;

function deliver(line: string): void {
  const event = JSON.parse(line) as { object: { data?: { value: string } } };
  const value = event.object.data?.value;
  if (value === undefined) return;
  const count = (deliveries.get(value) ?? 0) + 1;
  deliveries.set(value, count);
  if (count === unended) console.log(`heard ${value} ${count}`);
}

/** Resolves when the watch has been accepted. */
function openWatch(session: ClientHttp2Session, token: string, onEnd: () => void): Promise<void> {
  const stream = session.request({ ':path': plan.path, authorization: `Bearer ${token}` });
  let unfinishedLine = '';
  stream.setEncoding('utf8');
  stream.on('close', onEnd);
  return new Promise((resolve, reject) => {
    // Once a watch is open, a reset is only one more way for it to end.
    stream.on('error', reject);
    stream.on('response', (headers) => {
      if (headers[':status'] !== 200) return reject(new Error(`a watch was answered with ${headers[':status']}`));
      stream.on('data', (chunk: string) => {
        const lines = (unfinishedLine + chunk).split('\n');
        unfinishedLine = lines.pop() ?? '';
        lines.forEach(deliver);
      });
      resolve();
    });
  });
}

async function openWatchesOf(person: string, token: string): Promise<void> {
  const session = connect(plan.origin, { ca });
  const ends: number[] = [];
  const onEnd = () => {
    unended -= 1;
    ends.push(Date.now() / 1000);
    if (ends.length === plan.watchesEach) console.log(`closed ${person} ${ends[0]} ${ends.at(-1)}`);
  };
  for (let opened = 0; opened < plan.watchesEach; opened += 1) await openWatch(session, token, onEnd);
}

async function openUntilNoneWait(): Promise<void> {
  for (let next = waiting.pop(); next; next = waiting.pop()) await openWatchesOf(...next);
}

await Promise.all(Array.from({ length: PEOPLE_OPENING_AT_ONCE }, openUntilNoneWait));
