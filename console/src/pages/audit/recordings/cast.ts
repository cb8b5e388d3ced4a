// Reads a recording as it arrives. It is asciicast v2: a header, and then a line of JSON for each event.

import { openBody } from '../../../api/client';
import { describeError } from '../../../api/errors';
import { path } from '../../../lib/text';

/** The browser holds all that it has read, so that it can seek. */
export const MOST_MEGABYTES = 32;

export interface CastEvent {
  seconds: number;
  /** `o` is output, `i` is input, `r` is a resize and `m` is a marker. */
  code: string;
  text: string;
}

export type Progress =
  { is: 'reading' } | { is: 'whole'; file: Blob } | { is: 'too-large' } | { is: 'broken'; why: string };

/** What has been read so far. It only grows. */
export class Cast {
  /** What changes the screen. The header's size comes first, as a resize. */
  readonly frames: CastEvent[] = [];
  /** Input and markers. They are listed apart from the screen, where output could pass for them. */
  readonly notes: CastEvent[] = [];
  /** The time of the last event. */
  duration = 0;
  progress: Progress = { is: 'reading' };

  /** Reads to the end, which with `follow` is when the shell ends. A failure is left in `progress`. */
  async read(id: string, follow: boolean, signal: AbortSignal) {
    try {
      const body = await openBody(path`/recordings/${id}` + (follow ? '?follow=true' : ''), signal);
      this.progress = await this.readBody(body.getReader());
    } catch (error) {
      this.progress = { is: 'broken', why: describeError(error) };
    }
  }

  private async readBody(reader: ReadableStreamDefaultReader<Uint8Array<ArrayBuffer>>): Promise<Progress> {
    const decoder = new TextDecoder();
    const chunks: Uint8Array<ArrayBuffer>[] = [];
    let room = MOST_MEGABYTES * 1_000_000;
    let unfinishedLine = '';
    try {
      for (;;) {
        const { done, value } = await reader.read().catch(() => {
          throw new Error('the transfer broke off');
        });
        if (done) break;
        chunks.push(value);
        const lines = (unfinishedLine + decoder.decode(value.subarray(0, room), { stream: true })).split('\n');
        unfinishedLine = lines.pop() ?? '';
        for (const line of lines) this.addLine(line);
        room -= value.length;
        if (room < 0) return { is: 'too-large' };
      }
    } finally {
      // Otherwise the server would go on sending what is no longer read.
      reader.cancel().catch(() => undefined);
    }
    if (unfinishedLine !== '' || this.frames.length === 0) throw new Error('the transfer broke off');
    return { is: 'whole', file: new Blob(chunks) };
  }

  private addLine(line: string) {
    if (this.frames.length === 0) {
      this.frames.push({ seconds: 0, code: 'r', text: parseHeader(line) });
      return;
    }
    const event = parseEvent(line);
    // Seeking relies on the order, so an event is never earlier than the one before it.
    event.seconds = Math.max(event.seconds, this.duration);
    this.duration = event.seconds;
    (event.code === 'o' || event.code === 'r' ? this.frames : this.notes).push(event);
  }
}

const UNREADABLE = 'the server sent something that is not asciicast v2';

function parseJson(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    throw new Error(UNREADABLE);
  }
}

/** Returns the size, written as in a resize. */
function parseHeader(line: string): string {
  const header = parseJson(line) as { version?: number; width: number; height: number } | null;
  if (header?.version !== 2) throw new Error(UNREADABLE);
  return `${header.width}x${header.height}`;
}

function parseEvent(line: string): CastEvent {
  const event = parseJson(line);
  if (!Array.isArray(event)) throw new Error(UNREADABLE);
  const [seconds, code, text] = event as unknown[];
  if (typeof seconds !== 'number' || typeof code !== 'string' || typeof text !== 'string') throw new Error(UNREADABLE);
  return { seconds, code, text };
}

/** The index of the first event that is later than `seconds`. */
export function firstAfter(events: readonly CastEvent[], seconds: number): number {
  let low = 0;
  let high = events.length;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if ((events[middle] as CastEvent).seconds <= seconds) low = middle + 1;
    else high = middle;
  }
  return low;
}
