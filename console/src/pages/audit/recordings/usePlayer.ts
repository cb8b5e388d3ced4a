// Joins the reading of a recording, its clock and its screen, and tells React how they stand.

import { useEffect, useEffectEvent, useRef, useState, type RefObject } from 'react';
import { loadScreenFont } from '../../../ui/screen';
import { Cast, type CastEvent, type Progress } from './cast';
import { Playback, type Mode } from './playback';
import type { Recording } from './recording';
import { ReplayScreen } from './screen';

const TICK_MS = 33;

export interface PlayerState {
  progress: Progress;
  duration: number;
  notes: readonly CastEvent[];
  mode: Mode;
  position: number;
  speed: number;
  skipsIdle: boolean;
  isDrawing: boolean;
}

const OPENING: PlayerState = {
  progress: { is: 'reading' },
  duration: 0,
  notes: [],
  mode: 'paused',
  position: 0,
  speed: 1,
  skipsIdle: true,
  isDrawing: false,
};

const isSame = (a: PlayerState, b: PlayerState) =>
  (Object.keys(a) as (keyof PlayerState)[]).every((key) => a[key] === b[key]);

function start(
  element: HTMLElement,
  recording: Recording,
  startAt: number | null,
  onState: (state: PlayerState) => void,
) {
  const isLive = recording.state === 'live';
  const cast = new Cast();
  // Paused at the beginning, the screen would be blank, like that of a command with no output.
  const running = isLive ? 'live' : 'playing';
  const playback = new Playback(cast, startAt === null ? running : 'paused', startAt ?? 0);
  const stopping = new AbortController();
  let screen: ReplayScreen | undefined;
  let told = OPENING;
  let lastTick = performance.now();

  function tick() {
    const now = performance.now();
    // The clock waits for a screen that is still catching up, so that nothing goes by unseen.
    playback.advance(screen?.isBehind ? 0 : (now - lastTick) / 1000);
    lastTick = now;
    screen?.show(playback.position);
    const { mode, position, speed, skipsIdle } = playback;
    const { progress, duration } = cast;
    const notes = cast.notes.length === told.notes.length ? told.notes : [...cast.notes];
    const state = { progress, duration, notes, mode, position, speed, skipsIdle, isDrawing: screen?.isBehind ?? true };
    if (isSame(state, told)) return;
    told = state;
    onState(state);
  }

  void cast.read(recording.id, isLive, stopping.signal);
  void loadScreenFont().then(() => {
    if (!stopping.signal.aborted) screen = new ReplayScreen(element, cast.frames, recording.terminal);
  });
  const timer = setInterval(tick, TICK_MS);
  return {
    control: (change: (playback: Playback) => void) => {
      change(playback);
      tick();
    },
    stop: () => {
      clearInterval(timer);
      stopping.abort();
      screen?.dispose();
    },
  };
}

export type Control = ReturnType<typeof start>['control'];

/** Reads the recording once, since each reading is audited. That a live shell has ended does not start it again. */
export function usePlayer(element: RefObject<HTMLElement | null>, recording: Recording, startAt: number | null) {
  const [state, setState] = useState(OPENING);
  const player = useRef<ReturnType<typeof start>>(null);
  const begin = useEffectEvent((within: HTMLElement) => start(within, recording, startAt, setState));
  useEffect(() => {
    if (!element.current) return;
    player.current = begin(element.current);
    return player.current.stop;
  }, [element]);
  const control: Control = (change) => player.current?.control(change);
  return [state, control] as const;
}
