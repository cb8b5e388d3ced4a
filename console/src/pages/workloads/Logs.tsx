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
  subscription PodLogs($cluster: String!, $namespace: String!, $name: String!, $container: String!, $tail: Int!) {
    podLogs(cluster: $cluster, namespace: $namespace, pod: $name, container: $container, tailLines: $tail)
  }
`);

const MOST_LINES = 10_000;
const LINE_HEIGHT = 20;
// eslint-disable-next-line no-control-regex -- colour codes begin with the escape character
const COLOURS = /\x1b\[[\d;]*m/g;

export function Logs({ pod, container }: { pod: Located; container: string }) {
  const [filter, setFilter] = useState('');
  const [follows, setFollows] = useState(true);
  const {
    state: lines,
    isOver,
    error,
    restart,
  } = useStream(Lines, { ...pod, container, tail: MOST_LINES }, [] as string[], (old, items) =>
    old.concat(items.map(({ podLogs }) => podLogs.replace(COLOURS, '').trimEnd())).slice(-MOST_LINES),
  );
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

  return (
    <div className="stack">
      <div className="section-header wrap">
        <div className="fields compact">
          <Input label="Lines containing" type="search" value={filter} onChange={setFilter} />
        </div>
        <div className="row">
          <span className="muted">{count(shown.length, 'line')}</span>
          <Checkbox label="Follow" checked={follows} onChange={setFollows} />
          <Button icon={Download} onClick={() => download(`${pod.name}.log`, `${lines.join('\n')}\n`)}>
            Download
          </Button>
        </div>
      </div>
      {isOver && (
        <Notice tone={error ? 'bad' : 'info'}>
          {error?.message ?? 'The log has ended.'}{' '}
          <button type="button" className="link" onClick={restart}>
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
        onTouchMove={() => setFollows(false)}
        onKeyDown={({ key }) => setFollows(key === 'End' || (follows && !['ArrowUp', 'PageUp', 'Home'].includes(key)))}
      >
        <div style={{ height }}>
          {virtual.getVirtualItems().map(({ index, start }) => (
            <pre key={index} ref={virtual.measureElement} data-index={index} style={{ top: start }}>
              {shown[index]}
            </pre>
          ))}
          {shown.length === 0 && !isOver && (
            <pre>{lines.length > 0 ? 'No line matches.' : 'Waiting for the first line…'}</pre>
          )}
        </div>
      </div>
    </div>
  );
}
