// The frame around every page: a sidebar, which on a phone folds into a menu.

import {
  Boxes,
  Inbox,
  KeyRound,
  KeySquare,
  LogOut,
  Menu,
  Package,
  ScrollText,
  Server,
  ShieldCheck,
  SunMoon,
  Waypoints,
  Workflow,
  type LucideIcon,
} from 'lucide-react';
import { useEffect, useRef, useState, type ReactNode } from 'react';
import { toast } from 'sonner';
import { Link, useLocation } from 'wouter';
import { describeError } from '../api/errors';
import { useRevisions } from '../api/revisions';
import { signOut, useMe, useSession } from '../api/session';
import { sentence } from '../lib/text';
import { useRequests } from '../pages/requests/data';
import { Button } from '../ui/Button';
import { Notice } from '../ui/states';
import { forgetUnsavedWork, mayLeave } from '../ui/useUnsavedWork';
import { useEntrances } from './entrances';
import logo from './logo.svg';
import { switchTheme } from './theme';

const GROUPS: Record<string, [name: string, href: string, icon: LucideIcon][]> = {
  Access: [
    ['My access', '/', KeyRound],
    ['Requests', '/requests', Inbox],
    ['API tokens', '/tokens', KeySquare],
  ],
  Operate: [
    ['Workloads', '/workloads', Boxes],
    ['Helm', '/helm', Package],
    ['Automation', '/automation', Workflow],
  ],
  Govern: [
    ['Subjects', '/subjects', Waypoints],
    ['Policy', '/policy', ShieldCheck],
    ['Clusters', '/clusters', Server],
    ['Audit', '/audit', ScrollText],
  ],
};

function Navigation({ onChoose }: { onChoose: () => void }) {
  const [here] = useLocation();
  const section = `/${here.split('/')[1] ?? ''}`;
  const waiting = useRequests().data?.accessRequests.filter(({ canAnswer }) => canAnswer).length ?? 0;
  const entranceOf = useEntrances();
  const groups = Object.entries(GROUPS)
    .map(([group, links]) => [group, links.filter(([, href]) => entranceOf(href))] as const)
    .filter(([, links]) => links.length > 0);
  return (
    <nav aria-label="Sections">
      {groups.map(([group, links]) => (
        <div key={group}>
          <p>{group}</p>
          {links.map(([name, href, Icon]) => (
            <Link
              key={href}
              href={entranceOf(href) ?? href}
              aria-current={href === section ? 'page' : undefined}
              onClick={onChoose}
            >
              <Icon />
              {name}
              {href === '/requests' && waiting > 0 && (
                <span className="counter">
                  {waiting}
                  <span className="unseen"> to answer</span>
                </span>
              )}
            </Link>
          ))}
        </div>
      ))}
    </nav>
  );
}

/** Says why the page is not being kept current, if it is not. */
function ConnectionNotice() {
  const isConnected = useRevisions();
  const reason = useSession().data?.reason;
  if (reason) {
    return (
      <Notice tone="warn">
        <p>
          <strong>Your session is suspended.</strong> This page carries on by itself when that ends.
        </p>
        <p>{sentence(reason)}</p>
      </Notice>
    );
  }
  return !isConnected && <Notice tone="warn">Reconnecting to Keelward. What you see may be out of date.</Notice>;
}

export function Layout({ children }: { children: ReactNode }) {
  const me = useMe();
  const [here] = useLocation();
  const [isMenuOpen, setMenuOpen] = useState(false);
  const main = useRef<HTMLElement>(null);
  const shown = useRef(here);
  // A followed link is often gone from the new page, and would take the keyboard's place with it.
  useEffect(() => {
    if (shown.current === here) return;
    shown.current = here;
    scrollTo(0, 0);
    if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [here]);
  const leave = () => {
    if (!mayLeave()) return;
    signOut(forgetUnsavedWork).catch((error: unknown) =>
      toast.error(`You are not signed out: ${describeError(error)}`),
    );
  };

  return (
    <div className="layout">
      <header className={isMenuOpen ? 'sidebar open' : 'sidebar'}>
        <a className="skip button" href="#main">
          Skip to content
        </a>
        <div className="brand">
          <img src={logo} alt="" width={26} height={26} />
          Keelward
          <Button
            tone="quiet"
            icon={Menu}
            aria-label="Menu"
            aria-expanded={isMenuOpen}
            onClick={() => setMenuOpen(!isMenuOpen)}
          />
        </div>
        <Navigation onChoose={() => setMenuOpen(false)} />
        <div className="account">
          <span title={me?.principal}>{me?.principal}</span>
          <Button tone="quiet" icon={SunMoon} aria-label="Switch theme" title="Switch theme" onClick={switchTheme} />
          <Button tone="quiet" icon={LogOut} aria-label="Sign out" title="Sign out" onClick={leave} />
        </div>
      </header>
      <main id="main" ref={main} tabIndex={-1}>
        <ConnectionNotice />
        {children}
      </main>
    </div>
  );
}
