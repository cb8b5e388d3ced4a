// The first half of a double click can open a dialog, close one or remove a row. The second half must not press
// whatever that has put under the pointer.

const CONTROLS = 'button, a, input, label';

/** From now on, a repeated click counts only on the control that took the first. */
export function guardDoubleClicks() {
  let firstControl: Element | null = null;
  const onClick = (event: MouseEvent) => {
    const control = event.target instanceof Element ? event.target.closest(CONTROLS) : null;
    // A label passes its click on to its field.
    const isSameControl =
      control === firstControl || (firstControl instanceof HTMLLabelElement && firstControl.control === control);
    if (isSameControl) return;
    if (event.detail <= 1) {
      firstControl = control;
    } else if (control) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  };
  addEventListener('click', onClick, { capture: true });
}
