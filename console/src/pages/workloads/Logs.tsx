import { useVirtualizer } from '@tanstack/react-virtual';
import { Download } from 'lucide-react';
import { useEffect, useMemo, useRef, useState } from 'react';
import { useStream } from '../../api/live';
import { graphql } from '../../gql';
import { download } from '../../lib/files';
import { count } from '../../lib/text';
import { Button } from '../../ui/Button';
import { Checkbox, Input } from '../../ui/fields';
import { Notice } from '../../ui/states';
import type { Located } from './resource';

const Lines = graphql(`
  subscription PodLogs(
    $cluster: String!
    $namespace: String!
    $name: String!
    $container: String!
    $tail: Int!
    $previous: Boolean!
  ) {
    podLogs(
      cluster: $cluster
      namespace: $namespace
      pod: $name
      container: $container
      tailLines: $tail
      previous: $previous
    )
  }
`);

const MOST_LINES = 10_000;
const LINE_HEIGHT = 20;
// eslint-disable-next-line no-control-regex -- colour codes begin with the escape character
const COLOURS = /\x1b\[[\d;]*m/g;

/** The latest lines of a log, and how many have come in all. */
interface Tail {
  lines: string[];
  received: number;
}

const NO_LINES: Tail = { lines: [], received: 0 };

function append({ lines, received }: Tail, items: { podLogs: string }[]): Tail {
  const added = items.map(({ podLogs }) => podLogs.replace(COLOURS, '').trimEnd());
  return { lines: lines.concat(added).slice(-MOST_LINES), received: received + added.length };
}

interface Props {
  pod: Located;
  container: string;
  /** Shows the log from before the container's last restart. */
  isPrevious: boolean;
  onPreviousChange: (isPrevious: boolean) => void;
}

/** One container's log. It stands still while Follow is off. */
export function Logs({ pod, container, isPrevious, onPreviousChange }: Props) {
  const [filter, setFilter] = useState('');
  const variables = { ...pod, container, tail: MOST_LINES, previous: isPrevious };
  const { state: latest, isOver, error, restart } = useStream(Lines, variables, NO_LINES, append);

  // In a full log each new line pushes out an old one, which would move the line that is being read.
  const [held, setHeld] = useState<Tail | null>(null);
  const follows = held === null;
  const setFollows = (wanted: boolean) => setHeld(wanted ? null : (held ?? latest));
  const { lines, received } = held ?? latest;
  const waiting = latest.received - received;

  const shown = useMemo(
    () => (filter ? lines.filter((line) => line.toLowerCase().includes(filter.toLowerCase())) : lines),
    [lines, filter],
  );

  const scroller = useRef<HTMLDivElement>(null);
  const virtual = useVirtualizer({
    count: shown.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => LINE_HEIGHT,
    overscan: 20,
    useFlushSync: false,
  });
  const height = virtual.getTotalSize();
  useEffect(() => {
    if (follows) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  }, [follows, height, shown]);

  const fileName = `${pod.name}-${container}${isPrevious ? '-previous' : ''}.log`;
  const ending = isPrevious ? 'This is the log from before the container last restarted.' : 'The log has ended.';
  const showPrevious = (wanted: boolean) => {
    setFollows(true);
    onPreviousChange(wanted);
  };
  const connectAgain = () => {
    setFollows(true);
    restart();
  };
  return (
    <div className="stack">
      <div className="section-header wrap">
        <div className="fields compact">
          <Input label="Lines containing" type="search" value={filter} onChange={setFilter} />
        </div>
        <div className="row">
          <span className="muted">
            {filter && `${shown.length.toLocaleString('en')} of `}
            {lines.length === MOST_LINES && 'the last '}
            {count(lines.length, 'line')}
            {waiting > 0 && `, and ${waiting.toLocaleString('en')} newer to follow`}
          </span>
          <Checkbox label="Previous container" checked={isPrevious} onChange={showPrevious} />
          <Checkbox label="Follow" checked={follows} onChange={setFollows} />
          <Button icon={Download} onClick={() => download(fileName, `${lines.join('\n')}\n`)}>
            Download
          </Button>
        </div>
      </div>
      {isOver && (
        <Notice tone={error ? 'bad' : 'info'}>
          {error?.message ?? ending}{' '}
          <button type="button" className="link" onClick={connectAgain}>
            Connect again
          </button>
        </Notice>
      )}
      <div
        ref={scroller}
        className="screen log"
        role="log"
        aria-live="off"
        aria-label={`Log of ${container}`}
        tabIndex={0}
        onWheel={({ deltaY }) => setFollows(follows && deltaY >= 0)}
        onPointerDown={({ target, currentTarget }) => {
          const isOnScrollbar = target === currentTarget && currentTarget.scrollHeight > currentTarget.clientHeight;
          if (isOnScrollbar) setFollows(false);
        }}
        onTouchMove={() => setFollows(false)}
        onKeyDown={({ key }) => setFollows(key === 'End' || (follows && !['ArrowUp', 'PageUp', 'Home'].includes(key)))}
      >
        <div style={{ height }}>
          {virtual.getVirtualItems().map(({ index, start }) => (
            <pre key={index} ref={virtual.measureElement} data-index={index} style={{ top: start }}>
              {shown[index]}
            </pre>
          ))}
          {shown.length === 0 && !isOver && <pre>{lines.length > 0 ? 'No line matches.' : 'No lines yet.'}</pre>}
        </div>
      </div>
    </div>
  );
}
