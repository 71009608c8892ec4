//! The ways in beside the gRPC API: Flight SQL, `POST /sql` and the console.

use headcount_transport::InProcess;
use tonic::service::Routes;

pub fn beside(routes: Routes) -> Routes {
    let api = InProcess::new(&routes);
    let console = headcount_console::router(api.clone(), crate::load::browser::load);
    routes.into_axum_router().merge(headcount_flight::router(api)).merge(console).into()
}
