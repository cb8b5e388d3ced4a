import type { Terminal as Xterm } from '@xterm/xterm';
import { SquareTerminal } from 'lucide-react';
import { useEffect, useRef, useState, type ReactNode } from 'react';
import { refresh } from '../../api/cache';
import { Badge } from '../../ui/Badge';
import { Button } from '../../ui/Button';
import { loadScreenFont } from '../../ui/screen';
import { Empty, Notice } from '../../ui/states';
import type { Container } from './exec';
import { joinShell, markNewShell, openScreen } from './shellScreen';

type Phase = { is: 'connecting' | 'open' } | { is: 'ended'; why: string };

interface ScreenProps {
  target: Container;
  /** Each new number opens a new shell on the same screen. */
  shellNumber: number;
  onPhase: (phase: Phase) => void;
}

function Screen({ target: { cluster, namespace, name, container }, shellNumber, onPhase }: ScreenProps) {
  const element = useRef<HTMLDivElement>(null);
  const xterm = useRef<Xterm>(null);
  useEffect(() => {
    if (!element.current) return;
    const { screen, remove } = openScreen(element.current);
    xterm.current = screen;
    return remove;
  }, []);
  useEffect(() => {
    if (!xterm.current) return;
    if (shellNumber > 1) markNewShell(xterm.current);
    const onOpen = () => onPhase({ is: 'open' });
    const onEnd = (why: string) => {
      onPhase({ is: 'ended', why });
      // A grant that expires makes no revision.
      void refresh();
    };
    return joinShell(xterm.current, { cluster, namespace, name, container }, { onOpen, onEnd });
  }, [cluster, namespace, name, container, shellNumber, onPhase]);
  return (
    <div className="screen terminal-frame" role="group" aria-label={`Terminal in ${container}`}>
      <div ref={element} />
    </div>
  );
}

interface Props {
  target: Container;
  /** That of the pod which has the target's name now. Undefined if there is none that the caller can see. */
  podUid: string | undefined;
  /** It only replaces the way in. An open shell is ended by the gateway, never by this page's opinion. */
  refusal: ReactNode;
}

/** A shell in one container. What it showed stays on the screen until the terminal is closed. */
export default function Terminal({ target, podUid, refusal }: Props) {
  const [shell, setShell] = useState({ number: 0, podUid });
  const [phase, setPhase] = useState<Phase | null>(null);
  const start = () => {
    void loadScreenFont().then(() => {
      setShell({ number: phase ? shell.number + 1 : 1, podUid });
      setPhase({ is: 'connecting' });
    });
  };
  const opener = podUid && (
    <Button tone="primary" icon={SquareTerminal} onClick={start}>
      Open terminal
    </Button>
  );
  if (!phase) {
    if (!podUid) return null;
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
  const isReplaced = podUid !== undefined && podUid !== shell.podUid;
  return (
    <div className="stack">
      {phase.is === 'ended' ? (
        <div role="status">
          <Notice tone="warn">
            <p>{phase.why}</p>
            {isReplaced && <p>Its pod has been replaced by a new one of the same name.</p>}
          </Notice>
        </div>
      ) : (
        <div className="section-header">
          <div className="row" role="status">
            <Badge tone={phase.is === 'open' ? 'good' : 'info'}>
              {phase.is === 'open' ? 'Connected' : 'Connecting'}
            </Badge>
            <small>Shift+Tab leaves the terminal. The shell ends when you leave this pod’s page.</small>
          </div>
          <Button onClick={() => setPhase(null)}>Close terminal</Button>
        </div>
      )}
      <Screen target={target} shellNumber={shell.number} onPhase={setPhase} />
      {phase.is === 'ended' && (refusal ?? <div className="row">{opener}</div>)}
    </div>
  );
}
