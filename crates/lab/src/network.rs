//! A network namespace that is connected to nothing.

use std::{fs::File, net::TcpListener, os::fd::AsFd, process::Command, thread::sleep, time::Duration};

use crate::service::Service;

/// A network to which the machine has no route, and which has none to the machine. It needs Linux and root.
pub struct Network {
    /// Keeps the namespace alive. It prints its own process ID.
    holder: Service,
}

impl Network {
    /// Makes a new one.
    pub fn start() -> Self {
        // A kubelet needs an address with a default route, so there is a cable of which both ends are inside.
        let script = "ip link set lo up && ip link add near type veth peer name far && ip link set near up &&
            ip link set far up && ip address add 192.0.2.1/24 dev near && ip route add default dev near";
        Self::set_up_by(script)
    }

    /// Makes one that has only its loopback, for a cluster that sets up the rest.
    pub fn start_empty() -> Self {
        Self::set_up_by("ip link set lo up")
    }

    fn set_up_by(script: &str) -> Self {
        let script = format!("{script} && echo $$ && exec cat");
        Self { holder: Service::start(Command::new("unshare").args(["--net", "sh", "-c", &script])) }
    }

    /// A command that runs a program inside it.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net={}", self.path())).arg(program);
        command
    }

    /// Listens inside it. What the test then does with each connection happens outside, so this can be the one way out.
    pub fn listen(&self, address: &str) -> TcpListener {
        let namespace = File::open(self.path()).expect("the namespace");
        // A thread cannot come back, so one is spent on this.
        let bind = || {
            enter(namespace.as_fd());
            // A listener that was just dropped on that port closes in its own time.
            for _ in 0..500 {
                if let Ok(listener) = TcpListener::bind(address) {
                    return listener;
                }
                sleep(Duration::from_millis(10));
            }
            TcpListener::bind(address).expect("a port inside the namespace")
        };
        std::thread::scope(|scope| scope.spawn(bind).join().expect("the thread ends"))
    }

    fn path(&self) -> String {
        format!("/proc/{}/ns/net", self.holder.address)
    }
}

#[cfg(target_os = "linux")]
fn enter(namespace: std::os::fd::BorrowedFd) {
    rustix::thread::move_into_link_name_space(namespace, None).expect("the thread enters the namespace");
}

#[cfg(not(target_os = "linux"))]
fn enter(_: std::os::fd::BorrowedFd) {
    panic!("network namespaces need Linux");
}
