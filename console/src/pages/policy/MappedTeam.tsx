import { Link } from 'wouter';
import { withQuery } from '../../lib/text';
import { Failure, ListWarnings, Loading, Notice } from '../../ui/states';
import { kindHref } from './kinds';
import { useMappedTeams } from './mappedTeams';
import { Members } from './Members';

/** The page of a team that has no Team object. `notFound` is shown if no provider is known to fill it either. */
export function MappedTeam({ name, notFound }: { name: string; notFound: Error }) {
  const { byName, isLoading, gaps } = useMappedTeams();
  const team = byName.get(name);
  if (!team && isLoading) return <Loading />;
  if (!team) {
    return (
      <>
        <ListWarnings warnings={gaps} />
        <Failure error={notFound} />
      </>
    );
  }
  return (
    <>
      <Notice tone="info">
        This team has no Team object, so it has only the members that a provider maps into it. To add others by hand,{' '}
        <Link href={withQuery(`${kindHref('Team')}/new`, { name })}>create a Team of this name</Link>.
      </Notice>
      <Members team={name} byHand={[]} />
    </>
  );
}
