import { useState, type ReactNode } from 'react';

export type Tone = 'good' | 'bad' | 'warn' | 'info' | 'plain';

export function Badge({ tone = 'plain', children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

interface ChipsProps {
  items: readonly string[];
  most?: number;
  /** The rest can be shown, a few hundred at a time. */
  canOpen?: boolean;
}

const STEP = 300;

export function Chips({ items, most = Infinity, canOpen }: ChipsProps) {
  const [added, setAdded] = useState(0);
  const limit = most + added;
  const rest = `and ${(items.length - limit).toLocaleString('en')} more`;
  return (
    <span className="chips">
      {items.slice(0, limit).map((item, index) => (
        <code key={index}>{item}</code>
      ))}
      {items.length > limit &&
        (canOpen ? (
          <button type="button" className="link" onClick={() => setAdded(added + STEP)}>
            {rest}
          </button>
        ) : (
          <span className="muted">{rest}</span>
        ))}
    </span>
  );
}
