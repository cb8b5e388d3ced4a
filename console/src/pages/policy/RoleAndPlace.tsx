// The two fields of a binding that say what is given, and where.

import { specOf, useSuggestions } from './data';
import { Text } from './formFields';
import { referenceOf } from './kinds';

const WHERE_HINT = 'A boundary or a resource group of Kubernetes namespaces, or / for everywhere.';

export function RoleAndPlace() {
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
