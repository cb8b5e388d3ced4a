import { FitAddon } from '@xterm/addon-fit';
import { Terminal as Xterm } from '@xterm/xterm';
import '@xterm/xterm/css/xterm.css';
import { SquareTerminal } from 'lucide-react';
import { useEffect, useRef, useState, type ReactNode } from 'react';
import { refresh } from '../../api/cache';
import { Badge } from '../../ui/Badge';
import { Button } from '../../ui/Button';
import { loadScreenFont, SCREEN_OPTIONS } from '../../ui/screen';
import { Empty, Notice } from '../../ui/states';
import { openShell, type Container, type Shell } from './exec';

type Phase = { is: 'connecting' | 'open' } | { is: 'ended'; why: string };

/** Joins a screen to a shell, and returns the function that ends both. */
function attach(element: HTMLElement, target: Container, onPhase: (phase: Phase) => void) {
  const screen = new Xterm(SCREEN_OPTIONS);
  const fit = new FitAddon();
  const observer = new ResizeObserver(() => fit.fit());
  let shell: Shell | undefined;
  let isGone = false;

  screen.loadAddon(fit);
  // A shell needs Tab, so Shift+Tab is the keyboard's way out.
  screen.attachCustomKeyEventHandler((event) => !(event.key === 'Tab' && event.shiftKey));
  screen.onData((text) => shell?.type(text));
  screen.onResize(({ cols, rows }) => shell?.resize(cols, rows));
  screen.open(element);
  observer.observe(element);

  const onEnd = (why: string) => {
    if (isGone) return;
    screen.options.disableStdin = true;
    onPhase({ is: 'ended', why });
    // A grant that expires makes no revision.
    void refresh();
  };
  const onOpen = () => {
    shell?.resize(screen.cols, screen.rows);
    screen.focus();
    onPhase({ is: 'open' });
  };
  openShell(target, { onOpen, onEnd, onOutput: (bytes) => screen.write(bytes) }).then(
    (opened) => (isGone ? opened.close() : void (shell = opened)),
    (error: unknown) => onEnd((error as Error).message),
  );
  return () => {
    isGone = true;
    observer.disconnect();
    shell?.close();
    screen.dispose();
  };
}

function Session({
  target: { cluster, namespace, name, container },
  onPhase,
}: {
  target: Container;
  onPhase: (phase: Phase) => void;
}) {
  const element = useRef<HTMLDivElement>(null);
  useEffect(
    () => (element.current ? attach(element.current, { cluster, namespace, name, container }, onPhase) : undefined),
    [cluster, namespace, name, container, onPhase],
  );
  return (
    <div className="screen terminal-frame" role="group" aria-label={`Terminal in ${container}`}>
      <div ref={element} />
    </div>
  );
}

/** `refusal` only replaces the way in. An open session is ended by the gateway, never by this page's opinion. */
export default function Terminal({ target, refusal }: { target: Container; refusal: ReactNode }) {
  const [session, setSession] = useState(0);
  const [phase, setPhase] = useState<Phase | null>(null);
  const start = () => {
    void loadScreenFont().then(() => {
      setSession(session + 1);
      setPhase({ is: 'connecting' });
    });
  };
  const opener = (
    <Button tone="primary" icon={SquareTerminal} onClick={start}>
      Open terminal
    </Button>
  );
  if (!phase) {
    return (
      refusal ?? (
        <Empty icon={SquareTerminal} title={`A shell in ${target.container}`}>
          <p>
            Opening it is recorded in the audit log. If all that it shows is recorded too, its first line says so. It
            closes when your right to it ends.
          </p>
          {opener}
        </Empty>
      )
    );
  }
  return (
    <div className="stack">
      {phase.is === 'ended' ? (
        <>
          <div role="status">
            <Notice tone="warn">{phase.why}</Notice>
          </div>
          {refusal ?? <div className="row">{opener}</div>}
        </>
      ) : (
        <div className="section-header">
          <div className="row" role="status">
            <Badge tone={phase.is === 'open' ? 'good' : 'info'}>
              {phase.is === 'open' ? 'Connected' : 'Connecting'}
            </Badge>
            <small>Shift+Tab leaves the terminal.</small>
          </div>
          <Button onClick={() => setPhase(null)}>Close terminal</Button>
        </div>
      )}
      <Session key={session} target={target} onPhase={setPhase} />
    </div>
  );
}
