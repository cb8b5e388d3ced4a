import { SearchX } from 'lucide-react';
import { Link } from 'wouter';
import { Page } from './Page';
import { Empty } from './states';

export function NoSuchPage() {
  return (
    <Page title="Not found">
      <Empty icon={SearchX} title="There is no page at this address">
        <Link href="/">Go to My access</Link>
      </Empty>
    </Page>
  );
}
