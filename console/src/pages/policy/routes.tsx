// The pages of a section's objects: the list of a kind, one object, and the editor.

import { Plus } from 'lucide-react';
import type { ComponentType, ReactNode } from 'react';
import { Link, Route, Switch, useParams } from 'wouter';
import { Guarded } from '../../ui/Button';
import { NoSuchPage } from '../../ui/NoSuchPage';
import type { Address } from './data';
import { EditObject, NewObject } from './Edit';
import { keyOf, kindHref, type Kind } from './kinds';
import { ObjectList } from './ObjectList';
import { ObjectPage } from './ObjectPage';
import { useMayCreate } from './rights';
import { TeamList } from './TeamList';

export interface FrameProps {
  lead: string;
  actions?: ReactNode;
  children: ReactNode;
}

export const tabsOf = (kinds: Kind[]) => Object.fromEntries(kinds.map(({ kind, title }) => [title, kindHref(kind)]));

export function NewButtons({ kind }: { kind: string }) {
  const href = `${kindHref(kind)}/new`;
  const decision = useMayCreate(kind);
  if (!decision?.allowed) {
    return (
      <>
        {kind === 'RoleBinding' && <Guarded decision={decision}>New deny</Guarded>}
        <Guarded decision={decision} icon={Plus}>
          New {kind}
        </Guarded>
      </>
    );
  }
  return (
    <>
      {kind === 'RoleBinding' && (
        <Link className="button" href={`${href}?deny=true`}>
          New deny
        </Link>
      )}
      <Link className="button primary" href={href}>
        <Plus />
        New {kind}
      </Link>
    </>
  );
}

function OfKind({ kinds, children }: { kinds: Kind[]; children: (kind: Kind, address: Address) => ReactNode }) {
  const { slug, namespace = '-', name = '' } = useParams();
  const kind = kinds.find((one) => one.kind.toLowerCase() === slug);
  return kind ? (
    children(kind, { kind: kind.kind, namespace: namespace === '-' ? null : namespace, name })
  ) : (
    <NoSuchPage />
  );
}

export function ObjectRoutes({ kinds, frame: Frame }: { kinds: Kind[]; frame: ComponentType<FrameProps> }) {
  const pages: Record<string, (kind: Kind, address: Address) => ReactNode> = {
    '': (kind) => (
      <Frame lead={kind.about} actions={<NewButtons kind={kind.kind} />}>
        {kind.kind === 'Team' ? <TeamList /> : <ObjectList key={kind.kind} kind={kind} />}
      </Frame>
    ),
    '/new': (kind) => <NewObject key={kind.kind} kind={kind} />,
    '/:namespace/:name': (kind, address) => <ObjectPage key={keyOf(address)} kind={kind} address={address} />,
    '/:namespace/:name/edit': (kind, address) => <EditObject key={keyOf(address)} kind={kind} address={address} />,
  };
  return (
    <Switch>
      {Object.entries(pages).map(([rest, page]) => (
        <Route key={rest} path={`/:section/:slug${rest}`}>
          <OfKind kinds={kinds}>{page}</OfKind>
        </Route>
      ))}
      <Route component={NoSuchPage} />
    </Switch>
  );
}
