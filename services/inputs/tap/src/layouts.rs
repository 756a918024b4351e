//! The fields of each message, in the order in which they are sent.
//!
//! A release only adds fields. To follow a new one, add its protocol version to
//! `sledger_sources::codes`, raise `NEWEST`, and put its fields here with `since`.

use sledger_slurm::release::Release;

use crate::wire::{Kind, Part};

pub const OLDEST: Release = Release(22, 5);
pub const NEWEST: Release = Release(26, 5);

pub mod kind {
    pub const CLUSTER_TRES: u16 = 1407;
    pub const JOB_COMPLETE: u16 = 1424;
    pub const JOB_START: u16 = 1425;
    pub const JOB_SUSPEND: u16 = 1427;
    pub const NODE_STATE: u16 = 1432;
    pub const RETURN_CODE: u16 = 1433;
    pub const STEP_COMPLETE: u16 = 1441;
    pub const STEP_START: u16 = 1442;
    pub const ADD_RESERVATION: u16 = 1461;
    pub const REMOVE_RESERVATION: u16 = 1462;
    pub const MODIFY_RESERVATION: u16 = 1463;
    pub const JOB_STARTS: u16 = 1472;
    pub const BATCH: u16 = 1474;
    pub const BATCH_REPLY: u16 = 1475;
    pub const GREETING: u16 = 6500;
}

/// What a field means. Those that no event needs are `Skip`.
#[derive(Clone, Copy)]
#[rustfmt::skip]
pub enum Name {
    Account, AdminComment, AllocTres, ArrayId, ArrayMaxTasks, ArrayTask, ArrayTasks, Association,
    Associations, At, Change, Cluster, Comment, Component, Constraints, Container, DbIndex,
    DerivedExit, Distribution, Eligible, End, Energy, Exclusive, Exit, Extra, FailedNode, Flags,
    Frequency, Gid, Governor, HetId, HetOffset, Id, InMax, InMaxNode, InMaxTask, InMin, InMinNode,
    InMinTask, InTotal, KilledBy, LeastFrequency, Licenses, McsLabel, MostFrequency, Nodes,
    NodeCount, OutMax, OutMaxNode, OutMaxTask, OutMin, OutMinNode, OutMinTask, OutTotal,
    OverSubscribe, Partition, PreviousStart, Priority, Qos, Reason, ReqCpus, ReqMem, ReqQos,
    ReqReservation, ReqTres, Reservation, Restarts, ReturnCode, SegmentSize, Sluid, Start, Status,
    StdErr, StdIn, StdOut, Step, Submit, SubmitLine, SystemComment, SystemS, SystemUs, Tasks,
    TimeLimit, Title, TresIds, Uid, UserS, UserUs, Version, Wckey, WorkDir,
    Skip,
}

macro_rules! layouts {
    ($($layout:ident { $($name:ident: $kind:ident $(($inner:ident))? $(since $year:literal $month:literal)?),+ })+) => {$(
        pub const $layout: &[Part] = &[$(Part {
            name: Name::$name,
            kind: Kind::$kind $(($inner))?,
            since: layouts!(@since $($year $month)?),
        }),+];
    )+};
    (@since) => { Release(0, 0) };
    (@since $year:literal $month:literal) => { Release($year, $month) };
}

layouts! {
    GREETING { Skip: U16, Cluster: Text, Skip: U16, Skip: U16 }
    RETURN_CODE { Skip: Text, Skip: U16, ReturnCode: U32, Version: U16 }
    JOB_START {
        Account: Text, NodeCount: U32, ArrayId: U32, ArrayMaxTasks: U32, ArrayTask: U32,
        ArrayTasks: Text, Skip: U32, Association: U32, Constraints: Text, Container: Text,
        Flags: U32, DbIndex: U64, Eligible: U64,
        Exclusive: U8 since 26 5,
        Gid: U32, Skip: Text, Id: U32, Status: U32, Reason: U32,
        Licenses: Text since 23 2,
        McsLabel: Text, Title: Text, Nodes: Text, Skip: Text, HetId: U32, HetOffset: U32,
        OverSubscribe: U8 since 26 5,
        Partition: Text, Priority: U32, Qos: U32,
        ReqQos: Text since 24 11,
        ReqCpus: U32, ReqMem: U64,
        Restarts: U16 since 24 11,
        Reservation: U32,
        ReqReservation: Text since 25 5, SegmentSize: U16 since 25 5,
        Sluid: U64 since 26 5,
        Start: U64,
        StdErr: Text since 24 5, StdIn: Text since 24 5, StdOut: Text since 24 5,
        SubmitLine: Text, Submit: U64, TimeLimit: U32, AllocTres: Text, ReqTres: Text, Uid: U32,
        Wckey: Text, WorkDir: Text, Skip: Text, Skip: Text
    }
    JOB_COMPLETE {
        AdminComment: Text, Association: U32, Comment: Text, DbIndex: U64, DerivedExit: U32,
        End: U64, Exit: U32,
        Extra: Text since 23 2, FailedNode: Text since 23 2,
        Id: U32, Status: U32, Nodes: Text, KilledBy: U32, Start: U64, Submit: U64,
        SystemComment: Text, AllocTres: Text
    }
    JOB_SUSPEND { Association: U32, DbIndex: U64, Id: U32, Status: U32, Submit: U64, At: U64 }
    STEP_START {
        Association: U32, DbIndex: U64, Container: Text, Title: Text, Nodes: Text, Skip: Text,
        NodeCount: U32, Start: U64, Submit: U64, LeastFrequency: U32, MostFrequency: U32,
        Governor: U32,
        Skip: U64 since 24 11,
        Id: U32, Step: U32, Component: U32,
        WorkDir: Text since 25 5,
        Status: U32 since 26 5,
        StdErr: Text since 25 5, StdIn: Text since 25 5, StdOut: Text since 25 5,
        SubmitLine: Text, Distribution: U32,
        TimeLimit: U32 since 25 5,
        Tasks: U32, AllocTres: Text
    }
    STEP_COMPLETE {
        Association: U32, DbIndex: U64, End: U64, Exit: U32, Skip: Optional(USAGE), Submit: U64,
        AllocTres: Text, KilledBy: U32, Start: U64, Status: U16,
        Skip: U64 since 24 11,
        Id: U32, Step: U32, Component: U32, Tasks: U32
    }
    USAGE {
        UserS: U64, UserUs: U32, SystemS: U64, SystemUs: U32, Frequency: U32, Energy: U64,
        TresIds: U32s, Skip: List(TRES),
        InMax: U64s, InMaxNode: U64s, InMaxTask: U64s, InMin: U64s, InMinNode: U64s,
        InMinTask: U64s, InTotal: U64s,
        OutMax: U64s, OutMaxNode: U64s, OutMaxTask: U64s, OutMin: U64s, OutMinNode: U64s,
        OutMinTask: U64s, OutTotal: U64s
    }
    TRES { Skip: U64, Skip: U64, Skip: U32, Skip: Text, Skip: Text }
    NODE_STATE {
        Nodes: Text,
        Skip: Text since 23 11, Skip: Text since 23 11, Skip: Text since 23 11,
        Reason: Text, Skip: U32, Change: U16, At: U64, Status: U32, AllocTres: Text
    }
    CLUSTER_TRES { Nodes: Text, At: U64, AllocTres: Text }
    RESERVATION {
        Associations: Text, Skip: Text,
        Skip: Text since 23 2,
        Flags: U64, Id: U32, Title: Text, Nodes: Text, Skip: Text, End: U64,
        Skip: U64 since 25 5,
        Start: U64, PreviousStart: U64, AllocTres: Text, Skip: List(TRES), Skip: U64
    }
}
