// Keeps a live list still, so that a press lands on the row that it was aimed at.

import { useState } from 'react';

export interface SteadyRows<Row> {
  /** Every row that has been shown, in its first place. Those that came later are at the end. */
  rows: Row[];
  /** True for a row that has left the list, and is as it was last seen. Say so, and offer no action on it. */
  isGone: (row: Row) => boolean;
  /** Drops the rows that are gone, and takes the list's own order again. Call it only when the person asks. */
  tidy: () => void;
}

/**
 * Rows never move or vanish for as long as the caller is mounted, since nothing says where a finger is about to land.
 * Call it once the list has loaded. Give the caller a `key` if it can turn to another list, such as another cluster's.
 * `Table` takes the result's `rows` and `isGone`.
 */
export function useSteadyRows<Row>(rows: readonly Row[], keyOf: (row: Row) => string | number): SteadyRows<Row> {
  const current = new Map(rows.map((row) => [keyOf(row), row]));
  const [remembered, setRemembered] = useState(current);
  // A Map keeps a key in the place where it was first set.
  const merged = new Map([...remembered, ...current]);
  // Compared by content, since a caller may build its rows anew at each render.
  const hasNews = [...current].some(([key, row]) => !isSame(row, remembered.get(key)));
  if (hasNews) setRemembered(merged);
  return {
    rows: [...merged.values()],
    isGone: (row) => !current.has(keyOf(row)),
    tidy: () => setRemembered(current),
  };
}

const isSame = (one: unknown, other: unknown) => one === other || JSON.stringify(one) === JSON.stringify(other);
