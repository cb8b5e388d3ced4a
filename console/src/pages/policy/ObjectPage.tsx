import { Pencil, Trash2 } from 'lucide-react';
import { useLocation } from 'wouter';
import { hasCode } from '../../api/client';
import { useDecisions } from '../../api/decisions';
import { shortName } from '../../lib/text';
import { Badge, Chips } from '../../ui/Badge';
import { Guarded, Refused } from '../../ui/Button';
import { YamlFile } from '../../ui/Code';
import { useDialog } from '../../ui/Dialog';
import { Facts, Page, Section } from '../../ui/Page';
import { Loaded, Notice, usable } from '../../ui/states';
import { specOf, useObject, useWarningsIfAllowed, type Address, type PolicyObject } from './data';
import { DeleteDialog } from './DeleteDialog';
import { reference, showTrait, statusOf, traitsOf } from './describe';
import { hasPasses, kindHref, objectHref, referenceOf, typeOf, type Kind } from './kinds';
import { MadeByNotice } from './made';
import { MappedTeam } from './MappedTeam';
import { Members } from './Members';
import { Problems } from './Problems';

function Rules({ role }: { role: PolicyObject }) {
  const chips = (names: string[] | undefined) => names && <Chips items={names} most={40} />;
  return (
    <Section title="Rules">
      {specOf(role).rules?.map((rule) => (
        <div key={rule.name} className="card stack">
          <h3>{rule.name}</h3>
          <Facts
            of={{
              Actions: chips(rule.action ? [rule.action] : rule.actions),
              'But not': chips(rule.notActions),
              'Data actions': chips(rule.dataActions),
              'But not data': chips(rule.notDataActions),
              Reach: rule.clusterWide && 'Also cluster-scoped objects, and all namespaces at once',
              'On resources in': rule.resource && reference('Scope', rule.resource.scopeRef, role),
              'Against targets in': rule.target && reference('Scope', rule.target.scopeRef, role),
            }}
          />
        </div>
      ))}
    </Section>
  );
}

function Conditions({ object }: { object: PolicyObject }) {
  const each = object.conditions.map(({ type, status, reason, message }) => {
    const tone = status === 'True' ? 'good' : type === 'Ready' ? 'bad' : 'warn';
    // Whether it works is for its last pass to say.
    const label = type === 'Ready' && hasPasses(object.kind) ? 'Well defined' : type;
    return [
      label,
      <>
        <Badge tone={tone}>{status === 'True' ? status : reason}</Badge> {message}
      </>,
    ] as const;
  });
  return (
    <Section title="Conditions">
      <div className="card">
        <Facts of={Object.fromEntries(each)} />
      </div>
    </Section>
  );
}

function Controls({ address }: { address: Address }) {
  const [, navigate] = useLocation();
  const [dialog, open] = useDialog();
  const resource = { type: typeOf(address.kind), namespace: address.namespace, name: address.name };
  const may = useDecisions({ edit: { action: 'update', resource }, remove: { action: 'delete', resource } });
  return (
    <>
      <Guarded
        decision={may.edit}
        icon={Pencil}
        onClick={() => navigate(`${objectHref(address.kind, referenceOf(address))}/edit`)}
      >
        Edit
      </Guarded>
      <Guarded
        decision={may.remove}
        icon={Trash2}
        onClick={() => open((close) => <DeleteDialog address={address} onClose={close} />)}
      >
        Delete
      </Guarded>
      {dialog}
    </>
  );
}

/** The controls of an object that nobody may change by itself. */
function FixedControls({ object: { madeBy } }: { object: PolicyObject }) {
  const why = madeBy
    ? `It changes only with its Template, ${shortName(madeBy.template)}.`
    : 'It is built in, so it cannot be changed.';
  return (
    <>
      <Refused why={why}>Edit</Refused>
      <Refused why={why}>Delete</Refused>
    </>
  );
}

export function ObjectPage({ kind, address }: { kind: Kind; address: Address }) {
  const source = useObject(address);
  const warnings =
    useWarningsIfAllowed().data?.lint.filter(({ object }) => object === `${kind.kind} ${referenceOf(address)}`) ?? [];
  const found = usable(source);
  const status = found && statusOf(found, warnings.length > 0);
  const traits = traitsOf(kind.kind).filter(({ name }) => name !== 'Description');
  const heading = { title: shortName(referenceOf(address)), back: { href: kindHref(kind.kind), label: kind.title } };
  if (kind.kind === 'Team' && source.error && hasCode(source.error, 'NOT_FOUND')) {
    return (
      <Page {...heading}>
        <MappedTeam name={address.name} notFound={source.error} />
      </Page>
    );
  }
  return (
    <Page
      {...heading}
      badge={status && <Badge tone={status[0]}>{status[1]}</Badge>}
      lead={found && specOf(found).description}
      actions={
        found && (found.builtIn || found.madeBy ? <FixedControls object={found} /> : <Controls address={address} />)
      }
    >
      <Loaded from={source}>
        {(object) => (
          <>
            {object.madeBy && <MadeByNotice madeBy={object.madeBy} />}
            {object.set && !object.madeBy && (
              <Notice tone="info">
                This was applied as part of the set {object.set}. Applying that set again undoes changes made here.
              </Notice>
            )}
            <Problems problems={warnings} />
            <div className="columns">
              <div className="page">
                {kind.kind === 'Role' ? (
                  <Rules role={object} />
                ) : kind.kind === 'Team' ? (
                  <Members team={object.name} byHand={specOf(object).members ?? []} />
                ) : (
                  traits.length > 0 && (
                    <Section title="Summary">
                      <div className="card">
                        <Facts
                          of={Object.fromEntries(traits.map((trait) => [trait.name, showTrait(trait, object, 40)]))}
                        />
                      </div>
                    </Section>
                  )
                )}
                <Conditions object={object} />
              </div>
              <Section title="Definition">
                <YamlFile name={`${object.name}.yaml`} text={object.yaml} />
              </Section>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}
