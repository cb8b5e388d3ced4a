// The parts that every page is laid out with.

import { ChevronLeft } from 'lucide-react';
import { useId, type ReactNode } from 'react';
import { Link, useLocation } from 'wouter';

interface PageProps {
  title: string;
  lead?: ReactNode;
  badge?: ReactNode;
  back?: { href: string; label: string };
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, lead, badge, back, actions, children }: PageProps) {
  return (
    <div className="page">
      <title>{`${title} · Keelward`}</title>
      <header className="page-header">
        <div>
          {back && (
            <Link href={back.href} className="back">
              <ChevronLeft />
              {back.label}
            </Link>
          )}
          <div className="row">
            <h1>{title}</h1>
            {badge}
          </div>
          {lead && <p className="muted">{lead}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

export function Section({ title, lead, actions, children }: Omit<PageProps, 'badge' | 'back'>) {
  const id = useId();
  return (
    <section className="stack" aria-labelledby={id}>
      <div className="section-header">
        <div>
          <h2 id={id}>{title}</h2>
          {lead && <p className="muted">{lead}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

/** Tabs are links, so each has an address. */
export function Tabs({ label, tabs }: { label: string; tabs: Record<string, string> }) {
  const [here] = useLocation();
  return (
    <nav className="tabs" aria-label={label}>
      {Object.entries(tabs).map(([name, href]) => (
        <Link key={name} href={href} aria-current={decodeURI(href.replace(/\?.*/, '')) === here ? 'page' : undefined}>
          {name}
        </Link>
      ))}
    </nav>
  );
}

/** Named values. Those that are absent are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  const given = Object.entries(of).filter(([, value]) => Boolean(value) || value === 0);
  return (
    <dl className="facts">
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
