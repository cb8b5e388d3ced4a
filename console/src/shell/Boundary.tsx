import { CircleAlert } from 'lucide-react';
import { Component, type ReactNode } from 'react';
import { Button } from '../ui/Button';
import { Empty } from '../ui/states';

/**
 * Stands in for what failed to render. React has logged the error itself, which means nothing to a user.
 * After an upgrade of the server, a section's old script is gone, and reloading fetches the new one.
 */
export class Boundary extends Component<{ children: ReactNode }, { hasFailed: boolean }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError = () => ({ hasFailed: true });

  override render() {
    if (!this.state.hasFailed) return this.props.children;
    return (
      <div role="alert">
        <Empty icon={CircleAlert} title="This page could not be shown">
          <p>
            Keelward may have been upgraded, or be out of reach. If reloading does not help, the console has a fault.
          </p>
          <Button onClick={() => location.reload()}>Reload</Button>
        </Empty>
      </div>
    );
  }
}
