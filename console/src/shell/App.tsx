import { Toaster } from 'sonner';
import { useSession } from '../api/session';
import { Failure } from '../ui/states';
import { Layout } from './Layout';
import { Routes } from './Routes';
import { SignIn } from './SignIn';

export function App({ linkError }: { linkError: Error | null }) {
  const { data: session, error, refetch } = useSession();
  if (!session) {
    return (
      error && (
        <main className="gate">
          <Failure error={error} retry={() => void refetch()} />
        </main>
      )
    );
  }
  if (!session.signedIn) return <SignIn session={session} linkError={linkError} />;
  return (
    <>
      <Layout>
        <Routes />
      </Layout>
      <Toaster position="bottom-right" />
    </>
  );
}
