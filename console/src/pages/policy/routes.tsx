// The pages of a section's objects: the list of a kind, one object, and the editor.

import { Plus } from 'lucide-react';
import type { ComponentType, ReactNode } from 'react';
import { Link, Route, Switch, useParams } from 'wouter';
import { NoSuchPage } from '../../ui/NoSuchPage';
import type { Address } from './data';
import { EditObject, NewObject } from './Edit';
import { kindHref, type Kind } from './kinds';
import { ObjectList } from './ObjectList';
import { ObjectPage } from './ObjectPage';
import { useMayCreate } from './rights';

export interface FrameProps {
  lead: string;
  actions?: ReactNode;
  children: ReactNode;
}

export const tabsOf = (kinds: Kind[]) => Object.fromEntries(kinds.map(({ kind, title }) => [title, kindHref(kind)]));

export function NewButtons({ kind }: { kind: string }) {
  const href = `${kindHref(kind)}/new`;
  return (
    useMayCreate(kind) && (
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
    )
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
        <ObjectList key={kind.kind} kind={kind} />
      </Frame>
    ),
    '/new': (kind) => <NewObject kind={kind} />,
    '/:namespace/:name': (kind, address) => <ObjectPage kind={kind} address={address} />,
    '/:namespace/:name/edit': (kind, address) => <EditObject kind={kind} address={address} />,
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
