// How to point kubectl at Keelward.

import { Download } from 'lucide-react';
import { useGraph } from '../../api/cache';
import { useClusterNames } from '../../api/places';
import { useSession } from '../../api/session';
import { graphql } from '../../gql';
import { download } from '../../lib/files';
import { Button } from '../../ui/Button';
import { Command, YamlFile } from '../../ui/Code';
import { Dialog } from '../../ui/Dialog';
import { Loaded } from '../../ui/states';

const Server = graphql(`
  query ServerForLogin {
    me {
      serverUrl
      certificateAuthority
    }
  }
`);

const Kubeconfig = graphql(`
  query Kubeconfig {
    kubeconfig
  }
`);

const CA_FILE = 'keelward-ca.crt';

/** Quoted if a shell would read anything into it, such as the brackets of an IPv6 address. */
const shellWord = (text: string) => (/^[\w.:/-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function Login({ serverUrl, authority }: { serverUrl: string; authority: string | null | undefined }) {
  const hasProvider = (useSession().data?.providers.length ?? 0) > 0;
  const trust = authority ? ` --ca-file ${CA_FILE}` : '';
  const login = `keelward login --server ${shellWord(serverUrl)}${trust} --merge`;
  return (
    <>
      {authority && (
        <>
          <p>
            This server has a certificate authority of its own. Save it as <code>{CA_FILE}</code>, and run the command
            in that folder.
          </p>
          <div className="row">
            <Button icon={Download} onClick={() => download(CA_FILE, authority)}>
              Download the certificate authority
            </Button>
          </div>
        </>
      )}
      <p>This signs you in, and adds a context for each of your clusters to your kubeconfig.</p>
      <Command>{hasProvider ? login : `${login} --token-file TOKEN_FILE`}</Command>
      <p className="muted">
        {hasProvider ? (
          <>
            To sign in with an API token and not at a provider, add <code>--token-file TOKEN_FILE</code>.
          </>
        ) : (
          <>
            No provider is set up, so <code>TOKEN_FILE</code> is a file that holds your API token.
          </>
        )}
      </p>
    </>
  );
}

function OwnFile() {
  const { query, names } = useClusterNames();
  const file = useGraph(Kubeconfig, names.length > 0 ? {} : null);
  if (query.data && names.length === 0)
    return <p>You have no right in any cluster yet, so there is no context to add.</p>;
  return (
    <>
      <p>
        To keep them in a file of their own, leave out <code>--merge</code> and save this. It holds no secret: kubectl
        gets its token from the <code>keelward</code> command.
      </p>
      <Loaded from={query}>
        {() => (
          <Loaded from={file}>{({ kubeconfig }) => <YamlFile name="keelward.kubeconfig" text={kubeconfig} />}</Loaded>
        )}
      </Loaded>
    </>
  );
}

export function KubeconfigDialog({ onClose }: { onClose: () => void }) {
  return (
    <Dialog wide title="Your kubeconfig" onClose={onClose}>
      <Loaded from={useGraph(Server, {})}>
        {({ me }) => <Login serverUrl={me.serverUrl} authority={me.certificateAuthority} />}
      </Loaded>
      <OwnFile />
    </Dialog>
  );
}
