//! What every part of automation works with.

use std::sync::Arc;

use keelward_authority::{Authority, AutomationActor};
use keelward_control::Control;
use keelward_helm::Helm;
use keelward_store::{Store, tasks::Tasks};

/// The automation of one process.
pub struct Automation {
    control: Arc<Control>,
    helm: Arc<Helm>,
    actor: AutomationActor,
}

impl Automation {
    /// Puts the parts together. It starts nothing.
    pub fn new(control: Arc<Control>, helm: Arc<Helm>, actor: AutomationActor) -> Arc<Self> {
        Arc::new(Self { control, helm, actor })
    }

    pub(crate) fn control(&self) -> &Arc<Control> {
        &self.control
    }

    pub(crate) fn helm(&self) -> &Arc<Helm> {
        &self.helm
    }

    /// This must not leave the crate: whoever has it can act as any notification or collector, and read every item.
    pub(crate) fn actor(&self) -> &AutomationActor {
        &self.actor
    }

    pub(crate) fn authority(&self) -> &Arc<Authority> {
        self.control.authority()
    }

    pub(crate) fn store(&self) -> &Store {
        self.control.store()
    }

    pub(crate) fn tasks(&self) -> Tasks<'_> {
        self.store().tasks(&self.actor)
    }
}
