import { Download, Pause, Play, Radio } from 'lucide-react';
import { useMemo, useRef } from 'react';
import { download } from '../../../lib/files';
import { clockTime, showControls } from '../../../lib/text';
import { Badge } from '../../../ui/Badge';
import { Button } from '../../../ui/Button';
import { Command } from '../../../ui/Code';
import { Checkbox, Select } from '../../../ui/fields';
import { Section } from '../../../ui/Page';
import { Notice } from '../../../ui/states';
import { Table, type Column } from '../../../ui/Table';
import { MOST_MEGABYTES, type CastEvent } from './cast';
import type { Recording } from './recording';
import { usePlayer, type Control, type PlayerState } from './usePlayer';

const SPEEDS = ['0.5', '1', '2', '4', '8'].map((speed) => [speed, `${speed}×`] as const);

/** The slider counts in whole steps, so that its last step is exactly the end. */
const STEPS = 500;

function Controls({ state, control }: { state: PlayerState; control: Control }) {
  const { mode, position, duration, speed, skipsIdle } = state;
  const isPaused = mode === 'paused';
  const time = `${clockTime(position)} of ${clockTime(duration)}`;
  return (
    <div className="row player-controls">
      <Button
        tone="primary"
        icon={isPaused ? Play : Pause}
        onClick={() => control((playback) => (isPaused ? playback.play() : (playback.mode = 'paused')))}
      >
        {isPaused ? 'Play' : 'Pause'}
      </Button>
      <input
        type="range"
        aria-label="Position"
        aria-valuetext={time}
        max={STEPS}
        value={duration > 0 ? Math.round((position / duration) * STEPS) : 0}
        onChange={({ target }) => control((playback) => playback.seek((target.valueAsNumber / STEPS) * duration))}
      />
      <span className="mono">{time}</span>
      <Select
        label="Speed"
        options={SPEEDS}
        value={String(speed)}
        onChange={(value) => control((playback) => (playback.speed = Number(value)))}
      />
      <Checkbox
        label="Skip idle time"
        checked={skipsIdle}
        onChange={(checked) => control((playback) => (playback.skipsIdle = checked))}
      />
    </div>
  );
}

function Activity({ state: { progress, mode, isDrawing }, isLive }: { state: PlayerState; isLive: boolean }) {
  if (progress.is === 'reading' && !isLive) return <Badge tone="info">Loading</Badge>;
  if (mode === 'live') return <Badge tone="info">Watching live</Badge>;
  if (isDrawing && mode === 'paused') return <Badge tone="info">Seeking</Badge>;
  if (progress.is === 'too-large' || progress.is === 'broken') return <Badge tone="warn">Not all of it</Badge>;
  return null;
}

interface Props {
  recording: Recording;
  /** The moment to open at, paused. Without one, it plays from the beginning, or follows a shell that is open. */
  startAt: number | null;
  onReload: () => void;
}

/** Says so when the player has less than was recorded. */
function Shortfall({ state: { progress, duration }, recording, startAt, onReload }: Props & { state: PlayerState }) {
  const missedMoment = startAt !== null && startAt > duration && (
    <> The moment that you asked for, {clockTime(startAt)}, is not in it.</>
  );
  if (progress.is === 'too-large')
    return (
      <Notice tone="warn">
        <p>
          <strong>This is only the beginning, up to {clockTime(duration)}.</strong>
          {missedMoment} The console reads the first {MOST_MEGABYTES} MB of a recording
          {recording.state === 'live' && ', so it has stopped following this shell'}. To get all of it:
        </p>
        <Command>{`keelward recordings export ${recording.id}`}</Command>
      </Notice>
    );
  if (progress.is === 'broken')
    return (
      <Notice tone="bad">
        <strong>This is not the whole recording:</strong> {progress.why}.{missedMoment}{' '}
        <button type="button" className="link" onClick={onReload}>
          Try again
        </button>
      </Notice>
    );
  return null;
}

type Note = CastEvent & { key: number };

const kindOf = ({ code }: Note) => (code === 'i' ? 'Input' : 'Marker');

function Notes({ rows, onSeek }: { rows: Note[]; onSeek: (seconds: number) => void }) {
  const columns: Column<Note>[] = [
    {
      name: 'At',
      width: '6rem',
      cell: ({ seconds }) => (
        <button type="button" className="link" onClick={() => onSeek(seconds)}>
          {clockTime(seconds)}
        </button>
      ),
    },
    {
      name: 'Kind',
      width: '7rem',
      text: kindOf,
      cell: (row) => <Badge tone={row.code === 'i' ? 'info' : 'plain'}>{kindOf(row)}</Badge>,
    },
    {
      name: 'Text',
      text: (row) => row.text,
      cell: (row) => <pre className="recorded-text">{showControls(row.text)}</pre>,
    },
  ];
  return (
    <Section title="Input and markers" lead="They are listed apart from the screen, so no output can pass for them.">
      <Table label="Input and markers" rows={rows} columns={columns} rowKey={(row) => row.key} empty={null} />
    </Section>
  );
}

export default function Player(props: Props) {
  const { recording, startAt } = props;
  const element = useRef<HTMLDivElement>(null);
  const [state, control] = usePlayer(element, recording, startAt);
  const { progress, mode, notes } = state;
  const isLive = recording.state === 'live';
  const rows = useMemo(() => notes.map((note, key) => ({ ...note, key })), [notes]);
  const seekAndShow = (seconds: number) => {
    control((playback) => playback.seek(seconds));
    element.current?.scrollIntoView({ block: 'nearest' });
  };
  return (
    <>
      <div className="stack">
        <Shortfall state={state} {...props} />
        <Controls state={state} control={control} />
        <div className="screen replay" role="group" aria-label="Recorded screen" tabIndex={0}>
          <div ref={element} />
        </div>
        <div className="section-header">
          <div className="row" role="status">
            <Activity state={state} isLive={isLive} />
          </div>
          <div className="row">
            {isLive && progress.is === 'reading' && mode !== 'live' && (
              <Button icon={Radio} onClick={() => control((playback) => (playback.mode = 'live'))}>
                Watch live
              </Button>
            )}
            <Button
              icon={Download}
              disabled={progress.is !== 'whole'}
              onClick={() => progress.is === 'whole' && download(`${recording.id}.cast`, progress.file)}
            >
              Download .cast
            </Button>
          </div>
        </div>
      </div>
      {rows.length > 0 && <Notes rows={rows} onSeek={seekAndShow} />}
    </>
  );
}
