import { toast } from 'sonner';
import { useChange } from '../../api/cache';
import { graphql } from '../../gql';
import { FormDialog } from '../../ui/Dialog';
import { Facts } from '../../ui/Page';
import { FullTime } from '../../ui/Time';
import { isSignIn, nameOf, reachOf, type Token } from './token';

const Revoke = graphql(`
  mutation RevokeToken($id: String!) {
    revokeToken(id: $id) {
      id
    }
  }
`);

export function RevokeDialog({ token, onClose }: { token: Token; onClose: () => void }) {
  const revoke = useChange(Revoke, () => {
    toast(`Revoked “${nameOf(token)}”`, { description: `Its ID was ${token.id}.` });
    onClose();
  });
  return (
    <FormDialog
      danger
      title={`Revoke “${nameOf(token)}”`}
      verb="Revoke"
      progress={revoke}
      onSubmit={() => revoke.mutate({ id: token.id })}
      onClose={onClose}
    >
      <Facts of={{ ID: <code>{token.id}</code>, 'May do': reachOf(token), Made: <FullTime at={token.issuedAt} /> }} />
      <p>
        {isSignIn(token)
          ? 'The browser or command line that has this sign-in is signed out at once. That may be this browser.'
          : 'It stops working at once and for good, and so do the tokens that depend on it. If you signed in here with it, you are signed out.'}
      </p>
    </FormDialog>
  );
}
