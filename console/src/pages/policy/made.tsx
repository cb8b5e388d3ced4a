// An object that a Template has made. The server changes it only together with that Template.

import { Link } from 'wouter';
import type { MadeBy } from '../../gql/graphql';
import { shortName } from '../../lib/text';
import { Notice } from '../../ui/states';
import { objectHref } from './kinds';

const TemplateLink = ({ madeBy: { template } }: { madeBy: MadeBy }) => (
  <Link href={objectHref('Template', template)}>{shortName(template)}</Link>
);

/** For under a name in a list. */
export const MadeByLine = ({ madeBy }: { madeBy: MadeBy | null | undefined }) =>
  madeBy && (
    <small>
      Made by the Template <TemplateLink madeBy={madeBy} />
    </small>
  );

export const MadeByNotice = ({ madeBy }: { madeBy: MadeBy }) => (
  <Notice tone="info">
    This is made by the Template <TemplateLink madeBy={madeBy} />, for its entry <code>{madeBy.entry}</code>. To change
    or delete it, edit that Template.
  </Notice>
);
