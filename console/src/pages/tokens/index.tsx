// One's own API tokens and sign-ins.

import { KeySquare, Plus } from 'lucide-react';
import { useGraph } from '../../api/cache';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import { Button } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { Page } from '../../ui/Page';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';
import { useSteadyRows } from '../../ui/useSteadyRows';
import { CreateDialog } from './CreateDialog';
import { RevokeDialog } from './RevokeDialog';
import { nameOf, reachOf, type Token } from './token';

// Without a principal, someone who may issue tokens would get everyone's.
const Own = graphql(`
  query OwnTokens($principal: String!) {
    tokens(principal: $principal) {
      ...TokenFacts
    }
  }
`);

function TokenTable({ tokens, onRevoke }: { tokens: Token[]; onRevoke: (token: Token) => void }) {
  const { rows, isGone, tidy } = useSteadyRows(tokens, ({ id }) => id);
  const columns: Column<Token>[] = [
    {
      name: 'Token',
      text: (token) => `${nameOf(token)} ${token.id}`,
      cell: (token) => (
        <>
          <bdi>{nameOf(token)}</bdi>
          <small>{token.id}</small>
        </>
      ),
    },
    { name: 'May do', text: reachOf },
    {
      name: 'Made',
      text: (token) => token.issuedAt,
      cell: (token) => (
        <>
          <When at={token.issuedAt} />
          <small>by {token.issuedBy}</small>
        </>
      ),
    },
    {
      name: 'Expires',
      width: '8rem',
      text: (token) => token.expiresAt,
      cell: (token) => <When at={token.expiresAt} />,
    },
    {
      name: 'Revoke',
      width: '7rem',
      isActions: true,
      cell: (token) => (
        <Button aria-label={`Revoke ${nameOf(token)} (${token.id})`} onClick={() => onRevoke(token)}>
          Revoke
        </Button>
      ),
    },
  ];
  return (
    <div className="stack">
      <Table
        label="Tokens"
        rows={rows}
        columns={columns}
        rowKey={({ id }) => id}
        isGone={isGone}
        goneLabel="Ended"
        empty={<Empty icon={KeySquare} title="You have no tokens" />}
      />
      {rows.some(isGone) && (
        <div className="row">
          <Button onClick={tidy}>Clear those that have ended</Button>
        </div>
      )}
    </div>
  );
}

export default function Tokens() {
  const [dialog, open] = useDialog();
  const me = useMe();
  // Neither a new token nor an expiry makes a revision.
  const source = useGraph(Own, me ? { principal: me.principal } : null, { refetchInterval: 30_000, gcTime: 0 });
  return (
    <Page
      title="API tokens"
      lead="Your own tokens for scripts and agents, and your sign-ins. Give each no more than it needs."
      actions={
        <Button tone="primary" icon={Plus} onClick={() => open((close) => <CreateDialog onClose={close} />)}>
          New token
        </Button>
      }
    >
      <Loaded from={source}>
        {({ tokens }) => (
          <TokenTable
            tokens={tokens}
            onRevoke={(token) => open((close) => <RevokeDialog token={token} onClose={close} />)}
          />
        )}
      </Loaded>
      {dialog}
    </Page>
  );
}
