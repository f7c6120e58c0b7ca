//! What the daemon shows of itself: metrics, status, logs and the service manager's notifications.

pub mod heat;
pub mod http;
pub mod logs;
pub mod metrics;
pub mod progress;
pub mod status;
pub mod systemd;
