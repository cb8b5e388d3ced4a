import { FileKey } from 'lucide-react';
import { Link } from 'wouter';
import { useGraph } from '../../api/cache';
import { useMe } from '../../api/session';
import { count, roleName, shortName } from '../../lib/text';
import { Button } from '../../ui/Button';
import { DialogHost, useOpenDialog } from '../../ui/DialogHost';
import { Many } from '../../ui/Many';
import { Facts, Page, Section } from '../../ui/Page';
import { Empty, Loaded, Notice } from '../../ui/states';
import { approvalTerms, AskDialog } from '../requests/AskDialog';
import { useOffers, useRequests, type Offer } from '../requests/data';
import { SetupReminder } from '../start/SetupReminder';
import { AccessOf, Holdings } from './Holdings';
import { KubeconfigDialog } from './KubeconfigDialog';
import { MyRequests } from './MyRequests';
import { Where } from './Where';

function OfferCard({ offer }: { offer: Offer }) {
  const open = useOpenDialog();
  const name = shortName(offer.policy);
  return (
    <li className="card">
      <div>
        <h3>{name}</h3>
        <p className="muted">{offer.description}</p>
      </div>
      <Facts
        of={{
          Role: roleName(offer.role),
          Where: <Where scope={offer.scope} within={offer.within} />,
          Time: `Up to ${offer.maxDuration}`,
          Approval: approvalTerms(offer),
        }}
      />
      <div className="card-actions">
        <Button
          tone="primary"
          aria-label={`Request ${name}`}
          onClick={() => open((close) => <AskDialog offer={offer} onClose={close} />)}
        >
          Request
        </Button>
      </div>
    </li>
  );
}

function Overview() {
  const me = useMe();
  const open = useOpenDialog();
  const requests = useRequests();
  const waiting = requests.data?.accessRequests.filter(({ canAnswer }) => canAnswer).length ?? 0;
  return (
    <Page
      title="My access"
      lead={me && `${me.principal}, in ${me.teams.length > 0 ? new Intl.ListFormat('en').format(me.teams) : 'no team'}`}
      actions={
        <Button icon={FileKey} onClick={() => open((close) => <KubeconfigDialog onClose={close} />)}>
          Kubeconfig
        </Button>
      }
    >
      <SetupReminder />
      {waiting > 0 && (
        <Notice tone="info">
          <Link href="/requests">Answer {count(waiting, 'request')} for access</Link>
        </Notice>
      )}
      <Loaded from={requests}>
        {({ accessRequests }) => (
          <MyRequests requests={accessRequests.filter(({ requester }) => requester === me?.principal)} />
        )}
      </Loaded>
      <Section title="What I hold" lead="A deny beats every allow.">
        <Loaded from={useGraph(AccessOf, {})}>{({ access }) => <Holdings access={access} />}</Loaded>
      </Section>
      <Section title="What I can request">
        <Loaded from={useOffers()}>
          {({ offers }) =>
            offers.length > 0 ? (
              <Many items={offers} className="cards">
                {(offer) => <OfferCard key={offer.policy} offer={offer} />}
              </Many>
            ) : (
              <Empty title="Nothing to request">No AccessPolicy makes you eligible for more.</Empty>
            )
          }
        </Loaded>
      </Section>
    </Page>
  );
}

export const MyAccess = () => (
  <DialogHost>
    <Overview />
  </DialogHost>
);
