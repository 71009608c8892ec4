//! The Flight calls.
//!
//! This is not arrow-flight's `FlightSqlService`, which has no place for `GetSchema` and wants two
//! methods for each kind of metadata.

use arrow::{datatypes::Schema, ipc::writer::IpcWriteOptions};
use arrow_flight::{
    Action, ActionType, CancelFlightInfoRequest, CancelFlightInfoResult, CancelStatus, Criteria,
    Empty, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo, HandshakeRequest,
    HandshakeResponse, PollInfo, PutResult, SchemaAsIpc, SchemaResult, Ticket,
    flight_service_server::FlightService,
    sql::{
        ActionCancelQueryRequest, ActionCancelQueryResult, ActionCreatePreparedStatementRequest,
        ActionCreatePreparedStatementResult, Any, Command, DoPutPreparedStatementResult,
        DoPutUpdateResult, ProstMessageExt, TicketStatementQuery,
    },
};
use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use headcount_client::Client;
use headcount_transport::{Access, InProcess};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use crate::{
    Frames, frames,
    ingest::ingest,
    internal, metadata,
    running::Running,
    statement::{MAX_QUERY_PARAMETER_BYTES, MAX_UPDATE_PARAMETER_BYTES, Statement, batches},
    unreadable,
};

const PREPARE: &str = "CreatePreparedStatement";
const CLOSE: &str = "ClosePreparedStatement";
const CANCEL: &str = "CancelFlightInfo";
/// The same, for older drivers.
const CANCEL_QUERY: &str = "CancelQuery";

type Replies<T> = BoxStream<'static, Result<T, Status>>;
type Reply<T> = Result<Response<T>, Status>;

pub struct Service {
    api: InProcess,
    running: Running,
}

impl Service {
    pub fn new(api: InProcess) -> Self {
        Self { api, running: Running::default() }
    }

    fn client<T>(&self, request: &Request<T>) -> Client {
        Client::in_process(&self.api, Access::of(request))
    }

    fn cancel(&self, info: FlightInfo) -> Result<CancelStatus, Status> {
        let mut status = CancelStatus::NotCancellable;
        for ticket in info.endpoint.into_iter().filter_map(|endpoint| endpoint.ticket) {
            if let Command::TicketStatementQuery(ticket) = command(ticket.ticket)?
                && self.running.cancel(&Statement::from_handle(ticket.statement_handle)?.run)
            {
                status = CancelStatus::Cancelled;
            }
        }
        Ok(status)
    }
}

#[tonic::async_trait]
impl FlightService for Service {
    type HandshakeStream = Replies<HandshakeResponse>;
    type ListFlightsStream = Replies<FlightInfo>;
    type DoGetStream = Frames;
    type DoPutStream = Replies<PutResult>;
    type DoExchangeStream = Frames;
    type DoActionStream = Replies<arrow_flight::Result>;
    type ListActionsStream = Replies<ActionType>;

    /// The token has been checked by now, as it is for every call.
    async fn handshake(
        &self,
        _: Request<Streaming<HandshakeRequest>>,
    ) -> Reply<Self::HandshakeStream> {
        replies([HandshakeResponse::default()])
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        let (client, descriptor) = (self.client(&request), request.into_inner());
        let info = FlightInfo::new().with_descriptor(descriptor.clone()).with_ordered(true);
        let at = |ticket: Bytes| FlightEndpoint::new().with_ticket(Ticket::new(ticket));
        let mut statement = match command(descriptor.cmd.clone())? {
            Command::CommandStatementQuery(it) => Statement::prepare(&client, it.query).await?.0,
            Command::CommandPreparedStatementQuery(it) => {
                Statement::from_handle(it.prepared_statement_handle)?
            }
            other => {
                let schema = metadata::answer(&client, other).await?.schema();
                let info = info.try_with_schema(&schema).map_err(internal)?;
                return Ok(Response::new(info.with_endpoint(at(descriptor.cmd))));
            }
        };
        // A ticket may be fetched twice or never, so a write happens now.
        if !statement.returns_rows {
            let info = info.with_total_records(statement.update(&client).await?);
            return info.try_with_schema(&Schema::empty()).map(Response::new).map_err(internal);
        }
        // The schema is left to the stream, since it depends on the parameters and the moment.
        statement.run = uuid::Uuid::new_v4().to_string();
        let ticket = TicketStatementQuery { statement_handle: statement.handle() };
        Ok(Response::new(info.with_endpoint(at(ticket.as_any().encode_to_vec().into()))))
    }

    async fn poll_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<PollInfo> {
        let info = self.get_flight_info(request).await?;
        Ok(info.map(|info| PollInfo {
            info: Some(info),
            progress: Some(1.0),
            ..Default::default()
        }))
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        let client = self.client(&request);
        let schema = match command(request.into_inner().cmd)? {
            Command::CommandStatementQuery(it) => client.describe(&it.query).await?.0,
            Command::CommandPreparedStatementQuery(it) => {
                client.describe(&Statement::from_handle(it.prepared_statement_handle)?.sql).await?.0
            }
            other => metadata::answer(&client, other).await?.schema(),
        };
        Ok(Response::new(SchemaResult { schema: schema_bytes(&schema)? }))
    }

    async fn do_get(&self, request: Request<Ticket>) -> Reply<Frames> {
        // Fetching only ever reads, whatever a ticket holds.
        let client = Client::in_process(&self.api, Access::Read);
        Ok(Response::new(match command(request.into_inner().ticket)? {
            Command::TicketStatementQuery(it) => {
                self.running.start(client, Statement::from_handle(it.statement_handle)?)
            }
            other => {
                let batch = metadata::answer(&client, other).await?;
                frames(batch.schema(), stream::iter([Ok(batch)]))
            }
        }))
    }

    async fn do_put(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoPutStream> {
        let (client, access) = (self.client(&request), Access::of(&request));
        let mut upload = request.into_inner();
        let mut first = upload.message().await?.unwrap_or_default();
        let descriptor = first.flight_descriptor.take().unwrap_or_default();
        let upload = stream::iter([Ok(first)]).chain(upload).boxed();
        let changed = |record_count| DoPutUpdateResult { record_count }.encode_to_vec();
        let result = match command(descriptor.cmd)? {
            Command::CommandStatementUpdate(it) => {
                changed(Statement::new(it.query).update(&client).await?)
            }
            Command::CommandPreparedStatementUpdate(it) => {
                let statement = Statement::from_handle(it.prepared_statement_handle)?;
                let statement = statement.bind(upload, MAX_UPDATE_PARAMETER_BYTES).await?;
                changed(statement.update(&client).await?)
            }
            Command::CommandPreparedStatementQuery(it) => {
                let statement = Statement::from_handle(it.prepared_statement_handle)?;
                let statement = statement.bind(upload, MAX_QUERY_PARAMETER_BYTES).await?;
                let prepared_statement_handle = Some(statement.handle());
                DoPutPreparedStatementResult { prepared_statement_handle }.encode_to_vec()
            }
            Command::CommandStatementIngest(it) => {
                access.require_write()?;
                changed(ingest(&client, it, batches(upload)).await?)
            }
            other => return Err(unsupported(other.type_url())),
        };
        replies([PutResult { app_metadata: result.into() }])
    }

    async fn do_action(&self, request: Request<Action>) -> Reply<Self::DoActionStream> {
        let (client, action) = (self.client(&request), request.into_inner());
        let body = match action.r#type.as_str() {
            PREPARE => {
                let ActionCreatePreparedStatementRequest { query, .. } = unpack(action.body)?;
                let (statement, columns, parameters) = Statement::prepare(&client, query).await?;
                let prepared = ActionCreatePreparedStatementResult {
                    prepared_statement_handle: statement.handle(),
                    dataset_schema: schema_bytes(&columns)?,
                    parameter_schema: schema_bytes(&parameters)?,
                };
                prepared.as_any().encode_to_vec()
            }
            CLOSE => return replies([]),
            CANCEL => {
                let request = CancelFlightInfoRequest::decode(action.body).map_err(unreadable)?;
                let status = self.cancel(request.info.unwrap_or_default())?;
                CancelFlightInfoResult::new(status).encode_to_vec()
            }
            CANCEL_QUERY => {
                let ActionCancelQueryRequest { info } = unpack(action.body)?;
                let status = self.cancel(FlightInfo::decode(info).map_err(unreadable)?)?;
                // The two enumerations have the same numbers.
                ActionCancelQueryResult { result: status.into() }.as_any().encode_to_vec()
            }
            other => return Err(unsupported(other)),
        };
        replies([arrow_flight::Result::new(body)])
    }

    async fn list_actions(&self, _: Request<Empty>) -> Reply<Self::ListActionsStream> {
        let action = |name: &str| ActionType { r#type: name.into(), description: String::new() };
        replies([PREPARE, CLOSE, CANCEL, CANCEL_QUERY].map(action))
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        replies([])
    }

    async fn do_exchange(&self, _: Request<Streaming<FlightData>>) -> Reply<Frames> {
        Err(unsupported("DoExchange"))
    }
}

fn replies<T: Send + 'static, const N: usize>(messages: [T; N]) -> Reply<Replies<T>> {
    Ok(Response::new(stream::iter(messages).map(Ok).boxed()))
}

fn unsupported(what: &str) -> Status {
    Status::unimplemented(format!("'{what}' is not supported"))
}

fn command(bytes: Bytes) -> Result<Command, Status> {
    Command::try_from(Any::decode(bytes).map_err(unreadable)?).map_err(unreadable)
}

fn unpack<M: ProstMessageExt>(bytes: Bytes) -> Result<M, Status> {
    let message = Any::decode(bytes).map_err(unreadable)?.unpack().map_err(unreadable)?;
    message.ok_or_else(|| Status::invalid_argument(format!("expected {}", M::type_url())))
}

fn schema_bytes(schema: &Schema) -> Result<Bytes, Status> {
    let options = IpcWriteOptions::default();
    Ok(SchemaResult::try_from(SchemaAsIpc::new(schema, &options)).map_err(internal)?.schema)
}
