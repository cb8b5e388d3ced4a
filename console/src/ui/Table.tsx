// A table that filters and sorts, and draws only the rows in view.

import { useVirtualizer } from '@tanstack/react-virtual';
import { ArrowDown, ArrowUp, Search } from 'lucide-react';
import { useDeferredValue, useMemo, useRef, useState, type KeyboardEvent, type ReactNode } from 'react';
import { count } from '../lib/text';

export interface Column<Row> {
  name: string;
  /** What it is filtered and sorted by and, without `cell`, shown as. */
  text?: (row: Row) => string | number | null | undefined;
  cell?: (row: Row) => ReactNode;
  width?: string;
  /** For a column of buttons: at the right, with its name for screen readers alone. */
  isActions?: boolean;
}

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  columns: readonly Column<Row>[];
  rowKey: (row: Row) => string | number;
  empty: ReactNode;
  /** From `useSteadyRows`. Such a row is struck out, and has `goneLabel` in place of its buttons. */
  isGone?: (row: Row) => boolean;
  goneLabel?: string;
}

const FILTER_FROM = 10;
const ROW_HEIGHT = 41;
const ORDER = new Intl.Collator('en', { numeric: true });

export function Table<Row>({ label, rows, columns, rowKey, empty, isGone, goneLabel = 'Gone' }: Props<Row>) {
  const [filter, setFilter] = useState('');
  const [sort, setSort] = useState<{ by: string; sign: 1 | -1 }>();
  const wanted = useDeferredValue(filter.trim().toLowerCase());
  const shown = useMemo(() => {
    const read = (column: Column<Row>, row: Row) => String(column.text?.(row) ?? '');
    const kept = wanted
      ? rows.filter((row) => columns.some((of) => read(of, row).toLowerCase().includes(wanted)))
      : rows;
    const by = columns.find(({ name }) => name === sort?.by);
    return by && sort ? kept.toSorted((a, b) => sort.sign * ORDER.compare(read(by, a), read(by, b))) : kept;
  }, [rows, columns, wanted, sort]);

  const scroller = useRef<HTMLDivElement>(null);
  const virtual = useVirtualizer({
    count: shown.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 12,
    useFlushSync: false,
  });
  if (rows.length === 0) return empty;

  // The browser's own jump is animated, and stops short as rows are measured on the way.
  const jump = (event: KeyboardEvent) => {
    if (event.target !== scroller.current || (event.key !== 'Home' && event.key !== 'End')) return;
    event.preventDefault();
    virtual.scrollToIndex(event.key === 'Home' ? 0 : shown.length - 1, { align: 'end' });
  };
  const items = virtual.getVirtualItems();
  const spacer = (height: number) => height > 0 && <tr aria-hidden style={{ height }} />;
  const heading = ({ name, text, width, isActions }: Column<Row>) => {
    const sign = sort?.by === name ? sort.sign : undefined;
    return (
      <th
        key={name}
        className={text ? 'sorts' : undefined}
        style={{ width }}
        aria-sort={sign && (sign > 0 ? 'ascending' : 'descending')}
      >
        {text ? (
          <button type="button" onClick={() => setSort({ by: name, sign: sign === 1 ? -1 : 1 })}>
            {name}
            {sign && (sign > 0 ? <ArrowUp /> : <ArrowDown />)}
          </button>
        ) : (
          <span className={isActions ? 'unseen' : undefined}>{name}</span>
        )}
      </th>
    );
  };

  return (
    <div className="table">
      {(rows.length >= FILTER_FROM || filter) && (
        <div className="table-tools">
          <Search />
          <input
            type="search"
            aria-label={`Filter ${label}`}
            placeholder="Filter"
            value={filter}
            onChange={(event) => setFilter(event.target.value)}
          />
          <span className="muted" role="status">
            {wanted && `${shown.length.toLocaleString('en')} of `}
            {count(rows.length, 'row')}
          </span>
        </div>
      )}
      <div className="table-scroll" ref={scroller} tabIndex={0} role="group" aria-label={label} onKeyDown={jump}>
        <table aria-label={label} aria-rowcount={shown.length + 1}>
          <thead>
            <tr aria-rowindex={1}>{columns.map(heading)}</tr>
          </thead>
          <tbody>
            {spacer(items[0]?.start ?? 0)}
            {items.map(({ index }) => {
              const row = shown[index] as Row;
              const hasLeft = isGone?.(row) ?? false;
              return (
                <tr
                  key={rowKey(row)}
                  className={hasLeft ? 'gone' : undefined}
                  ref={virtual.measureElement}
                  data-index={index}
                  aria-rowindex={index + 2}
                >
                  {columns.map(({ name, cell, text, isActions }) => (
                    <td key={name} data-column={name} className={isActions ? 'actions' : undefined}>
                      {hasLeft && isActions ? <span className="gone-label">{goneLabel}</span> : (cell ?? text)?.(row)}
                    </td>
                  ))}
                </tr>
              );
            })}
            {spacer(virtual.getTotalSize() - (items.at(-1)?.end ?? 0))}
          </tbody>
        </table>
        {shown.length === 0 && <p className="table-none muted">No row matches the filter.</p>}
      </div>
    </div>
  );
}
