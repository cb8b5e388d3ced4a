import { useState, type ReactNode } from 'react';
import { Button } from './Button';

const STEP = 30;

/** A list of items too rich for a table, drawn a few dozen at a time. */
export function Many<Item>({
  items,
  className,
  step = STEP,
  children,
}: {
  items: readonly Item[];
  className: string;
  /** How many are drawn at first, and at each "Show more". */
  step?: number;
  children: (item: Item) => ReactNode;
}) {
  const [limit, setLimit] = useState(step);
  return (
    <>
      <ul className={className}>{items.slice(0, limit).map(children)}</ul>
      {items.length > limit && (
        <div className="row">
          <Button onClick={() => setLimit(limit + step)}>Show more</Button>
          <span className="muted">
            {limit} of {items.length.toLocaleString('en')}
          </span>
        </div>
      )}
    </>
  );
}
