// Making an API token for oneself, and showing its secret once.

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { doubtLostAnswer, refresh } from '../../api/cache';
import { request } from '../../api/client';
import { graphql } from '../../gql';
import type { CreateTokenMutation } from '../../gql/graphql';
import { Button } from '../../ui/Button';
import { Command } from '../../ui/Code';
import { Dialog, FormDialog } from '../../ui/Dialog';
import { Input, Select } from '../../ui/fields';
import { Facts } from '../../ui/Page';
import { Notice } from '../../ui/states';
import { FullTime } from '../../ui/Time';
import { LimitFields, limitOf, READ_ONLY } from './LimitFields';
import { nameOf, reachOf } from './token';

const Create = graphql(`
  mutation CreateToken($ttl: String!, $description: String!, $only: LimitInput) {
    createToken(ttl: $ttl, description: $description, only: $only) {
      secret
      token {
        ...TokenFacts
      }
    }
  }
`);

/** Each is a number of hours. */
const LIFETIMES = [
  ['1', '1 hour'],
  ['8', '8 hours'],
  ['24', '1 day'],
  ['168', '7 days'],
  ['720', '30 days'],
  ['2160', '90 days'],
  ['8784', '366 days'],
] as const;

const HOUR_MS = 3_600_000;
/** The server reads its clock more than once while it makes a token. */
const SLACK_MS = 60_000;

type Made = CreateTokenMutation['createToken'] & { hoursAsked: number };

function Secret({ made: { secret, token, hoursAsked }, onClose }: { made: Made; onClose: () => void }) {
  const isCutShort = Date.parse(token.expiresAt) - Date.parse(token.issuedAt) < hoursAsked * HOUR_MS - SLACK_MS;
  return (
    <Dialog wide holdsWork title={`Your token “${nameOf(token)}”`} onClose={onClose}>
      <Notice tone="warn">
        <strong>Copy it now. It is shown only this once.</strong> Whoever has it can act as you, as far as it allows.
      </Notice>
      <Command>{secret}</Command>
      <Facts
        of={{ ID: <code>{token.id}</code>, 'May do': reachOf(token), Expires: <FullTime at={token.expiresAt} /> }}
      />
      {isCutShort && (
        <Notice tone="info">
          It expires sooner than you asked, because it cannot outlive the token that you signed in with.
        </Notice>
      )}
      <p className="muted">
        The command line takes it from <code>KEELWARD_TOKEN</code>, and the API as a bearer token.
      </p>
      <div className="row end">
        <Button tone="primary" onClick={onClose}>
          Done
        </Button>
      </div>
    </Dialog>
  );
}

export function CreateDialog({ onClose }: { onClose: () => void }) {
  const [description, setDescription] = useState('');
  const [hours, setHours] = useState('24');
  const [limit, setLimit] = useState(READ_ONLY);
  // The secret goes into the dialog's own state, and is never a result that the cache keeps.
  const [made, setMade] = useState<Made>();
  const create = useMutation({
    mutationFn: async () => {
      const { createToken } = await request(Create, {
        ttl: `${hours}h`,
        description: description.trim(),
        only: limitOf(limit),
      }).catch(doubtLostAnswer);
      setMade({ ...createToken, hoursAsked: Number(hours) });
    },
    // A new token makes no revision, and one whose answer was lost must still be listed.
    onSettled: () => void refresh(),
  });
  if (made) return <Secret made={made} onClose={onClose} />;
  return (
    <FormDialog
      title="New API token"
      verb="Create"
      progress={create}
      onSubmit={() => create.mutate()}
      onClose={onClose}
    >
      <Input
        label="Description"
        hint="What it is for. You will know it by this in the list."
        required
        pattern=".*\S.*"
        value={description}
        onChange={setDescription}
      />
      <Select label="Lifetime" options={LIFETIMES} value={hours} onChange={setHours} />
      <LimitFields value={limit} onChange={setLimit} />
    </FormDialog>
  );
}
