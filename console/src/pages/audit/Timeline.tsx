// The loaded records over time: allowed above the line, refused below it.

import { count, span } from '../../lib/text';
import { exactTime, FullTime } from '../../ui/Time';
import type { AuditRecord } from './record';

const MOST_BARS = 72;
const STEPS_IN_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 900, 1_800, 3_600, 10_800, 21_600, 43_200, 86_400];

function bucket(records: readonly AuditRecord[]) {
  const times = records.map(({ time }) => Date.parse(time));
  const [first, last] = [times.reduce((a, b) => Math.min(a, b)), times.reduce((a, b) => Math.max(a, b))];
  const least = (last - first) / 1000 / (MOST_BARS - 1);
  const step = 1000 * (STEPS_IN_SECONDS.find((seconds) => seconds >= least) ?? Math.ceil(least / 86_400) * 86_400);
  const start = (Math.floor(last / step) - MOST_BARS + 1) * step;
  const bars = Array.from({ length: MOST_BARS }, (_, index) => ({
    from: start + index * step,
    allowed: 0,
    refused: 0,
  }));
  records.forEach(({ outcome, count: repeats }, index) => {
    const bar = bars[Math.floor(((times[index] ?? last) - start) / step)];
    if (bar && (outcome === 'allowed' || outcome === 'refused')) bar[outcome] += repeats;
  });
  return { bars, start, step };
}

export function Timeline({
  records,
  onZoom,
}: {
  records: readonly AuditRecord[];
  onZoom: (from: number, to: number) => void;
}) {
  const { bars, start, step } = bucket(records);
  const total = (outcome: 'allowed' | 'refused') =>
    bars.reduce((sum, bar) => sum + bar[outcome], 0).toLocaleString('en');
  const [above, below] = [
    Math.max(1, ...bars.map((bar) => bar.allowed)),
    Math.max(1, ...bars.map((bar) => bar.refused)),
  ];
  const height = (amount: number, most: number) => ({ height: amount && `max(2px, ${(100 * amount) / most}%)` });
  return (
    <figure className="card timeline" aria-label="Timeline">
      <figcaption className="row">
        <span className="key good">{total('allowed')} allowed</span>
        <span className="key bad">{total('refused')} refused</span>
        <small>
          The {count(records.length, 'record')} below, {span(step, 1)} to a bar
        </small>
      </figcaption>
      {/* One scale for both halves. The time fields and the table give the keyboard the same. */}
      <div className="bars" aria-hidden style={{ gridTemplateRows: `minmax(2px, ${above}fr) minmax(2px, ${below}fr)` }}>
        {bars.map(({ from, allowed, refused }) => (
          <div
            key={from}
            title={`${exactTime(from)}: ${allowed} allowed, ${refused} refused`}
            onClick={() => onZoom(from, from + step)}
          >
            <span className="good" style={height(allowed, above)} />
            <span className="bad" style={height(refused, below)} />
          </div>
        ))}
      </div>
      <div className="section-header">
        <small>
          <FullTime at={new Date(start).toISOString()} />
        </small>
        <small>
          <FullTime at={new Date(start + MOST_BARS * step).toISOString()} />
        </small>
      </div>
    </figure>
  );
}
