// A terminal that shows a recording as it was at any moment.
//
// The person who was recorded chose every byte, and the viewer may have more rights than they have. So the bytes may
// draw, and nothing else. What the terminal would answer goes nowhere, and no add-on is loaded.

import { Terminal as Xterm } from '@xterm/xterm';
import '@xterm/xterm/css/xterm.css';
import { SCREEN_OPTIONS } from '../../../ui/screen';
import { firstAfter, type CastEvent } from './cast';

/** Links (8), the clipboard (52), and changes to the palette, which would outlast a seek (4, 10, 11 and 12). */
const IGNORED_COMMANDS = [4, 8, 10, 11, 12, 52];

/** xterm.js does these as many times as it is told to, so a few bytes could freeze the page. */
const REPEATED_SEQUENCES = ['b', 'I', 'L', 'M', 'S', 'T', 'Z'];

/** The most columns, rows and repeats. No real screen has more. */
const MOST_CELLS = 1_000;

/** Abandons an escape sequence that is half written, resets the terminal, and shows the cursor. */
const RESET = '\x18\x1bc\x1b[?25h';

/** The page cannot respond while one write is parsed. */
const WRITE_LENGTH = 64 * 1024;

function createTerminal(hadTerminal: boolean) {
  const terminal = new Xterm({
    ...SCREEN_OPTIONS,
    disableStdin: true,
    // It is a terminal's driver that adds a carriage return to each newline.
    convertEol: !hadTerminal,
    logLevel: 'off',
  });
  for (const command of IGNORED_COMMANDS) terminal.parser.registerOscHandler(command, () => true);
  for (const final of REPEATED_SEQUENCES) {
    terminal.parser.registerCsiHandler({ final }, ([times]) => Number(times) > MOST_CELLS);
  }
  // Keys keep their meaning in the browser, so Tab leaves the screen.
  terminal.attachCustomKeyEventHandler(() => false);
  return terminal;
}

export class ReplayScreen {
  private readonly terminal: Xterm;
  private readonly frames: readonly CastEvent[];
  /** How many frames have been given to the terminal, and how many should be. */
  private drawn = 0;
  private wanted = 0;
  private isWriting = false;

  constructor(element: HTMLElement, frames: readonly CastEvent[], hadTerminal: boolean) {
    this.frames = frames;
    this.terminal = createTerminal(hadTerminal);
    this.terminal.open(element);
  }

  /** True while the screen does not yet show the moment that was asked for. */
  get isBehind() {
    return this.drawn !== this.wanted;
  }

  show(seconds: number) {
    this.wanted = firstAfter(this.frames, seconds);
    this.draw();
  }

  dispose() {
    this.wanted = this.drawn;
    this.terminal.dispose();
  }

  /** The terminal parses later what it is given. A resize must not overtake that, so each write is waited for. */
  private draw() {
    while (this.isBehind && !this.isWriting) {
      const frame = this.frames[this.drawn];
      if (!frame || this.drawn > this.wanted) {
        // The only way back is from the beginning.
        this.drawn = 0;
        this.write(RESET);
      } else if (frame.code === 'r') {
        this.drawn++;
        this.resize(frame.text);
      } else {
        this.write(this.takeOutput());
      }
    }
  }

  private takeOutput() {
    let output = '';
    while (this.drawn < this.wanted && output.length < WRITE_LENGTH) {
      const frame = this.frames[this.drawn];
      if (frame?.code !== 'o') break;
      output += frame.text;
      this.drawn++;
    }
    return output;
  }

  private write(output: string) {
    if (output === '') return;
    this.isWriting = true;
    this.terminal.write(output, () => {
      this.isWriting = false;
      this.draw();
    });
  }

  private resize(size: string) {
    const [columns, rows] = size.split('x').map((part) => Math.min(Number.parseInt(part, 10), MOST_CELLS));
    // A client with no terminal of its own reports a size of zero.
    if (columns && rows) this.terminal.resize(columns, rows);
  }
}
