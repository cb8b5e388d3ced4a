// The player's clock: which moment of a recording is shown, and how that moves.

import { firstAfter, type Cast } from './cast';

/** With `skipsIdle`, no pause lasts longer than this. */
const LONGEST_PAUSE_SECONDS = 2;

/** `live` stays with the newest event. */
export type Mode = 'paused' | 'playing' | 'live';

export class Playback {
  private readonly cast: Cast;
  mode: Mode;
  /** It may lie beyond what has been read so far. */
  position: number;
  speed = 1;
  skipsIdle = true;

  constructor(cast: Cast, mode: Mode, position: number) {
    this.cast = cast;
    this.mode = mode;
    this.position = position;
  }

  play() {
    if (this.position >= this.cast.duration) this.position = 0;
    this.mode = 'playing';
  }

  seek(seconds: number) {
    this.position = seconds;
    if (this.mode === 'live') this.mode = 'paused';
  }

  /** Moves on by some seconds of the viewer's time. */
  advance(elapsed: number) {
    const { duration, progress } = this.cast;
    if (this.mode === 'live') this.position = duration;
    if (this.mode === 'playing') this.position = Math.min(this.afterIdleTime() + elapsed * this.speed, duration);
    if (progress.is !== 'reading' && this.position >= duration) {
      this.position = duration;
      this.mode = 'paused';
    }
  }

  private afterIdleTime() {
    if (!this.skipsIdle) return this.position;
    const { frames, duration } = this.cast;
    const next = frames[firstAfter(frames, this.position)]?.seconds ?? duration;
    return Math.max(this.position, next - LONGEST_PAUSE_SECONDS);
  }
}
