import { Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, Redirect, Route, Switch, useParams } from 'wouter';
import { NoSuchPage } from '../../ui/NoSuchPage';
import { Page, Tabs } from '../../ui/Page';
import type { Address } from './data';
import { EditObject, NewObject } from './Edit';
import { History } from './History';
import { findKind, kindHref, KINDS, type Kind } from './kinds';
import { ObjectList } from './ObjectList';
import { ObjectPage } from './ObjectPage';
import { Warnings } from './Problems';
import { useMayCreate } from './rights';

const TABS = {
  ...Object.fromEntries(KINDS.map(({ kind, title }) => [title, kindHref(kind)])),
  Warnings: '/policy/warnings',
  History: '/policy/history',
};

function Frame({ lead, actions, children }: { lead: string; actions?: ReactNode; children: ReactNode }) {
  return (
    <Page title="Policy" lead={lead} actions={actions}>
      <Tabs label="Kinds" tabs={TABS} />
      {children}
    </Page>
  );
}

function KindPage({ kind }: { kind: Kind }) {
  const href = `${kindHref(kind.kind)}/new`;
  const actions = useMayCreate(kind.kind) && (
    <>
      {kind.kind === 'RoleBinding' && (
        <Link className="button" href={`${href}?deny=true`}>
          New deny
        </Link>
      )}
      <Link className="button primary" href={href}>
        <Plus />
        New {kind.kind}
      </Link>
    </>
  );
  return (
    <Frame lead={kind.about} actions={actions}>
      <ObjectList key={kind.kind} kind={kind} />
    </Frame>
  );
}

function OfKind({ children }: { children: (kind: Kind, address: Address) => ReactNode }) {
  const { slug, namespace = '-', name = '' } = useParams();
  const kind = findKind(slug);
  return kind ? (
    children(kind, { kind: kind.kind, namespace: namespace === '-' ? null : namespace, name })
  ) : (
    <NoSuchPage />
  );
}

export default function Policy() {
  return (
    <Switch>
      <Route path="/policy">
        <Redirect to={kindHref(KINDS[0].kind)} replace />
      </Route>
      <Route path="/policy/warnings">
        <Frame lead="What is legal in the policy, and probably not what was meant.">
          <Warnings />
        </Frame>
      </Route>
      <Route path="/policy/history">
        <Frame lead="Every change to the written policy, newest first.">
          <History />
        </Frame>
      </Route>
      <Route path="/policy/:slug">
        <OfKind>{(kind) => <KindPage kind={kind} />}</OfKind>
      </Route>
      <Route path="/policy/:slug/new">
        <OfKind>{(kind) => <NewObject kind={kind} />}</OfKind>
      </Route>
      <Route path="/policy/:slug/:namespace/:name">
        <OfKind>{(kind, address) => <ObjectPage kind={kind} address={address} />}</OfKind>
      </Route>
      <Route path="/policy/:slug/:namespace/:name/edit">
        <OfKind>{(kind, address) => <EditObject kind={kind} address={address} />}</OfKind>
      </Route>
      <Route component={NoSuchPage} />
    </Switch>
  );
}
