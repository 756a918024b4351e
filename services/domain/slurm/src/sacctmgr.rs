//! The listings of slurmdbd's tables that have all the columns a ledger can use.

/// A shell command that lists the associations twice, with and without the deleted ones. The
/// difference shows which are deleted.
pub const ASSOCIATIONS: &str = "for which in WithDeleted ''; do sacctmgr -P show assoc $which format=Cluster,Account,User,Partition,ID,ParentName,Share,DefaultQOS,GrpTRESMins; done";
pub const PRESENT_ASSOCIATIONS: &str = "sacctmgr -P show assoc format=Cluster,Account,User,Partition,ID,ParentName,Share,DefaultQOS,GrpTRESMins";
pub const QOS: &str = "sacctmgr -P show qos format=Name,ID,UsageFactor,Flags";
pub const COORDINATORS: &str = "sacctmgr -P show account withcoord format=Account,Coordinators";
pub const EVENTS: &str =
    "sacctmgr -P show event Start=1970-01-02 format=Cluster,NodeName,Start,End,State,Reason,TRES";
pub const RESERVATIONS: &str = "sacctmgr -P show reservation Start=1970-01-02 format=Cluster,Name,ID,Start,End,TRES,NodeName,Flags,Associations";

/// The account at the top of every cluster's tree.
pub const ROOT: &str = "root";
/// The QOS that slurmdbd falls back on.
pub const DEFAULT_QOS: &str = "normal";
/// The value of Shares for an association that uses its parent's fair-share.
pub const PARENT_SHARES: &str = "parent";
