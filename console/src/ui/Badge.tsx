import type { ReactNode } from 'react';

export type Tone = 'good' | 'bad' | 'warn' | 'info' | 'plain';

export function Badge({ tone = 'plain', children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function Chips({ items, most = Infinity }: { items: readonly string[]; most?: number }) {
  return (
    <span className="chips">
      {items.slice(0, most).map((item, index) => (
        <code key={index}>{item}</code>
      ))}
      {items.length > most && <span className="muted">and {(items.length - most).toLocaleString('en')} more</span>}
    </span>
  );
}
