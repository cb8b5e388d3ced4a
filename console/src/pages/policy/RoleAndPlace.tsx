// The two fields of a binding that say what is given, and where.

import { roleName } from '../../lib/text';
import { Select, type Option } from '../../ui/fields';
import { Loaded, Notice } from '../../ui/states';
import { specOf, useSuggestions } from './data';
import { Text, useField } from './formFields';
import { useGrantablePlaces, type GrantablePlace } from './grantable';
import { referenceOf } from './kinds';

const WHERE_HINT = 'A boundary or a resource group of Kubernetes namespaces, or / for everywhere.';

function AnyRoleAndPlace() {
  const roles = useSuggestions('Role').map(referenceOf);
  const boundaries = useSuggestions('Boundary').map(({ name }) => `/${name}`);
  const groups = useSuggestions('ResourceGroup').map((group) => `/${specOf(group).boundary ?? ''}/${group.name}`);
  return (
    <div className="fields">
      <Text at="spec.role" label="Role" suggestions={roles} />
      <Text
        at="spec.scope"
        label="Where"
        hint={WHERE_HINT}
        placeholder="/ (everywhere)"
        suggestions={['/', ...boundaries, ...groups]}
      />
    </div>
  );
}

/** For a team's lead: the places that are theirs, and the Roles that they may hand on at the chosen one. */
function OwnRoleAndPlace({ places }: { places: GrantablePlace[] }) {
  const [givenRole, setRole] = useField('spec.role');
  const [givenScope, setScope] = useField('spec.scope');
  const [folder] = useField('metadata.namespace');
  const scope = typeof givenScope === 'string' ? givenScope : '/';
  let role = typeof givenRole === 'string' ? givenRole : '';
  if (role && !role.includes('/')) role = `${typeof folder === 'string' ? folder : 'default'}/${role}`;

  const placeName = (path: string) => (path === '/' ? 'Everywhere (/)' : path);
  const chosen = places.find((place) => place.scope === scope);
  const placeOptions = places.map((place): Option => [place.scope, placeName(place.scope)]);
  if (!chosen) placeOptions.unshift([scope, `${placeName(scope)}, which is not one of your places`]);
  const roleOptions = (chosen?.roles ?? []).map((reference): Option => [reference, roleName(reference)]);
  if (!role) roleOptions.unshift(['', chosen ? 'Choose a Role' : 'Choose a place first']);
  else if (!chosen?.roles.includes(role)) roleOptions.unshift([role, `${roleName(role)}, which is not offered here`]);
  return (
    <div className="fields">
      <Select
        label="Where"
        hint="The places where you may write bindings."
        options={placeOptions}
        value={scope}
        onChange={setScope}
      />
      <Select
        label="Role"
        hint="The Roles that you may hand on there."
        options={roleOptions}
        value={role}
        onChange={setRole}
      />
    </div>
  );
}

export function RoleAndPlace() {
  return (
    <Loaded from={useGrantablePlaces()}>
      {(places) => {
        if (places === null) return <AnyRoleAndPlace />;
        if (places.length > 0) return <OwnRoleAndPlace places={places} />;
        return (
          <>
            <Notice tone="warn">There is no place where you may write bindings.</Notice>
            <AnyRoleAndPlace />
          </>
        );
      }}
    </Loaded>
  );
}
