import { useState, type ReactNode } from 'react';
import { Button } from './Button';

const STEP = 30;

/** A list of items too rich for a table, drawn a few dozen at a time. */
export function Many<Item>({
  items,
  className,
  children,
}: {
  items: readonly Item[];
  className: string;
  children: (item: Item) => ReactNode;
}) {
  const [limit, setLimit] = useState(STEP);
  return (
    <>
      <ul className={className}>{items.slice(0, limit).map(children)}</ul>
      {items.length > limit && (
        <div className="row">
          <Button onClick={() => setLimit(limit + STEP)}>Show more</Button>
          <span className="muted">
            {limit} of {items.length.toLocaleString('en')}
          </span>
        </div>
      )}
    </>
  );
}
