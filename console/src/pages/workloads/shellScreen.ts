// A terminal's screen. It outlives each shell that is joined to it, so what a shell showed can still be read.

import { FitAddon } from '@xterm/addon-fit';
import { Terminal as Xterm } from '@xterm/xterm';
import '@xterm/xterm/css/xterm.css';
import { describeError } from '../../api/errors';
import { sentence } from '../../lib/text';
import { SCREEN_OPTIONS } from '../../ui/screen';
import { openShell, type Container, type Listener, type Shell } from './exec';

const LEAVE_ALTERNATE_SCREEN = '\x1b[?1049l';
const STOP_MOUSE_REPORTS = '\x1b[?1000l';
const SOFT_RESET = '\x1b[!p';

/** Opens a screen in an element, and returns it with the function that removes it. */
export function openScreen(element: HTMLElement) {
  const screen = new Xterm(SCREEN_OPTIONS);
  const fit = new FitAddon();
  const observer = new ResizeObserver(() => {
    // A hidden screen has no size, and fitting to that would rewrap all that it shows.
    if (element.clientWidth > 0) fit.fit();
  });
  screen.loadAddon(fit);
  // A shell needs Tab, so Shift+Tab is the keyboard's way out.
  screen.attachCustomKeyEventHandler((event) => !(event.key === 'Tab' && event.shiftKey));
  screen.open(element);
  observer.observe(element);
  const remove = () => {
    observer.disconnect();
    screen.dispose();
  };
  return { screen, remove };
}

/** Undoes the modes that the last shell's programs left on, and marks where the next shell begins. */
export function markNewShell(screen: Xterm) {
  if (screen.buffer.active.type === 'alternate') screen.write(LEAVE_ALTERNATE_SCREEN);
  screen.write(`${STOP_MOUSE_REPORTS}${SOFT_RESET}\r\n\r\n--- A new shell ---\r\n`);
}

/** Joins a new shell to a screen, and returns the function that ends the shell. */
export function joinShell(screen: Xterm, target: Container, listener: Omit<Listener, 'onOutput'>) {
  let shell: Shell | undefined;
  let isLeft = false;
  const typing = screen.onData((text) => shell?.type(text));
  const resizing = screen.onResize(({ cols, rows }) => shell?.resize(cols, rows));

  const onOpen = () => {
    shell?.resize(screen.cols, screen.rows);
    screen.options.disableStdin = false;
    screen.focus();
    listener.onOpen();
  };
  const onEnd = (why: string) => {
    if (isLeft) return;
    screen.options.disableStdin = true;
    listener.onEnd(why);
  };
  openShell(target, { onOpen, onEnd, onOutput: (bytes) => screen.write(bytes) }).then(
    (opened) => (isLeft ? opened.close() : void (shell = opened)),
    (error: unknown) => onEnd(sentence(describeError(error))),
  );
  return () => {
    isLeft = true;
    typing.dispose();
    resizing.dispose();
    shell?.close();
  };
}
