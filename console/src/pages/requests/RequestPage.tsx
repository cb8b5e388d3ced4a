// The page of one request, which is where a chat message leads.

import { SearchX } from 'lucide-react';
import { hasCode } from '../../api/client';
import { Page } from '../../ui/Page';
import { Empty, Loaded } from '../../ui/states';
import { useRequest } from './data';
import { RequestCard } from './RequestCard';

export function RequestPage({ id }: { id: string }) {
  const source = useRequest(id);
  // The server does not tell someone who may not see a request whether it exists.
  const isUnknown = hasCode(source.error, 'NOT_FOUND') || hasCode(source.error, 'FORBIDDEN');
  return (
    <Page title="Request for access" back={{ href: '/requests', label: 'All requests' }}>
      {isUnknown ? (
        <Empty icon={SearchX} title="There is no such request that you may see">
          The link may be wrong, or be meant for another account than the one that you are signed in with.
        </Empty>
      ) : (
        <Loaded from={source}>
          {({ accessRequest }) => (
            <ul className="cards single">
              <RequestCard key={id} request={accessRequest} />
            </ul>
          )}
        </Loaded>
      )}
    </Page>
  );
}
