//! Calling a node's own services with no socket.

use axum::middleware::{from_fn, from_fn_with_state};
use tonic::service::Routes;

use crate::{Access, guard, meter};

/// A node's services, as each kind of token sees them. Calls are refused and counted exactly as
/// they are on the port, so an interface built on this cannot allow more than the API does.
#[derive(Clone, Debug)]
pub struct InProcess {
    read: Routes,
    write: Routes,
}

impl InProcess {
    pub fn new(routes: &Routes) -> Self {
        let guarded = |access: Access| {
            let router = routes.clone().into_axum_router();
            let router = router.layer(from_fn_with_state(access, guard::admit_as));
            Routes::from(router.layer(from_fn(meter::measure))).prepare()
        };
        Self { read: guarded(Access::Read), write: guarded(Access::Write) }
    }

    pub fn routes(&self, access: Access) -> Routes {
        match access {
            Access::Read => self.read.clone(),
            Access::Write => self.write.clone(),
        }
    }
}
