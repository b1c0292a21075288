//! The one-word reasons why a job waits or why it ended.

use minicbor::{Decode, Encode};

macro_rules! reasons {
    ($($number:literal $name:ident,)*) => {
        /// Each variant is spelled as Slurm prints it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
        #[cbor(index_only)]
        pub enum Reason { $(#[n($number)] $name,)* }

        impl Reason {
            pub fn name(self) -> &'static str {
                match self { $(Reason::$name => stringify!($name),)* }
            }
        }
    };
}

reasons! {
    0 None,
    1 Priority,
    2 Resources,
    3 Dependency,
    4 DependencyNeverSatisfied,
    5 BeginTime,
    6 JobHeldUser,
    7 JobHeldAdmin,
    8 JobHoldMaxRequeue,
    9 JobArrayTaskLimit,
    10 Licenses,
    11 ReqNodeNotAvail,
    12 BadConstraints,
    13 PartitionDown,
    14 PartitionInactive,
    15 PartitionTimeLimit,
    16 PartitionNodeLimit,
    17 PartitionConfig,
    18 Reservation,
    19 Prolog,
    20 MaxMemPerLimit,
    21 ReservationDeleted,
    30 InvalidAccount,
    32 QOSNotAllowed,
    33 InvalidQOS,
    40 NonZeroExitCode,
    41 RaisedSignal,
    42 TimeLimit,
    43 DeadLine,
    44 NodeDown,
    45 JobLaunchFailure,
    46 OutOfMemory,
    // The limits of associations and QOS.
    100 AssocGrpBilling, 101 AssocGrpBillingMinutes, 102 AssocGrpBillingRunMinutes, 103 AssocGrpCpuLimit,
    104 AssocGrpCPUMinutesLimit, 105 AssocGrpCPURunMinutesLimit, 106 AssocGrpGRES, 107 AssocGrpGRESMinutes,
    108 AssocGrpGRESRunMinutes, 109 AssocGrpJobsLimit, 110 AssocGrpLicense, 111 AssocGrpLicenseMinutes,
    112 AssocGrpLicenseRunMinutes, 113 AssocGrpMemLimit, 114 AssocGrpMemMinutes, 115 AssocGrpMemRunMinutes,
    116 AssocGrpNodeLimit, 117 AssocGrpNodeMinutes, 118 AssocGrpNodeRunMinutes, 119 AssocGrpSubmitJobsLimit,
    120 AssocGrpWallLimit, 121 AssocMaxBillingMinutesPerJob, 122 AssocMaxBillingPerJob, 123 AssocMaxBillingPerNode,
    124 AssocMaxCpuMinutesPerJobLimit, 125 AssocMaxCpuPerJobLimit, 126 AssocMaxCpuPerNode,
    127 AssocMaxGRESMinutesPerJob, 128 AssocMaxGRESPerJob, 129 AssocMaxGRESPerNode, 130 AssocMaxJobsLimit,
    131 AssocMaxLicenseMinutesPerJob, 132 AssocMaxLicensePerJob, 133 AssocMaxMemMinutesPerJob, 134 AssocMaxMemPerJob,
    135 AssocMaxMemPerNode, 136 AssocMaxNodeMinutesPerJob, 137 AssocMaxNodePerJobLimit, 138 AssocMaxSubmitJobLimit,
    139 AssocMaxUnknownPerNode, 140 AssocMaxWallDurationPerJobLimit, 141 MaxBillingPerAccount,
    142 MaxBillingRunMinsPerAccount, 143 MaxBillingRunMinsPerUser, 144 MaxCpuPerAccount, 145 MaxCpuRunMinsPerAccount,
    146 MaxCpuRunMinsPerUser, 147 MaxGRESPerAccount, 148 MaxGRESRunMinsPerAccount, 149 MaxGRESRunMinsPerUser,
    150 MaxJobsPerAccount, 151 MaxLicensePerAccount, 152 MaxLicenseRunMinsPerAccount, 153 MaxLicenseRunMinsPerUser,
    154 MaxMemoryPerAccount, 155 MaxMemoryRunMinsPerAccount, 156 MaxMemoryRunMinsPerUser, 157 MaxNodePerAccount,
    158 MaxNodeRunMinsPerAccount, 159 MaxNodeRunMinsPerUser, 160 MaxSubmitJobsPerAccount, 161 QOSGrpBilling,
    162 QOSGrpBillingMinutes, 163 QOSGrpBillingRunMinutes, 164 QOSGrpCpuLimit, 165 QOSGrpCPUMinutesLimit,
    166 QOSGrpCPURunMinutesLimit, 167 QOSGrpGRES, 168 QOSGrpGRESMinutes, 169 QOSGrpGRESRunMinutes, 170 QOSGrpJobsLimit,
    171 QOSGrpLicense, 172 QOSGrpLicenseMinutes, 173 QOSGrpLicenseRunMinutes, 174 QOSGrpMemLimit,
    175 QOSGrpMemoryMinutes, 176 QOSGrpMemoryRunMinutes, 177 QOSGrpNodeLimit, 178 QOSGrpNodeMinutes,
    179 QOSGrpNodeRunMinutes, 180 QOSGrpSubmitJobsLimit, 181 QOSGrpWallLimit, 182 QOSMaxBillingMinutesPerJob,
    183 QOSMaxBillingPerJob, 184 QOSMaxBillingPerNode, 185 QOSMaxBillingPerUser, 186 QOSMaxCpuMinutesPerJobLimit,
    187 QOSMaxCpuPerJobLimit, 188 QOSMaxCpuPerNode, 189 QOSMaxCpuPerUserLimit, 190 QOSMaxGRESMinutesPerJob,
    191 QOSMaxGRESPerJob, 192 QOSMaxGRESPerNode, 193 QOSMaxGRESPerUser, 194 QOSMaxJobsPerUserLimit,
    195 QOSMaxLicenseMinutesPerJob, 196 QOSMaxLicensePerJob, 197 QOSMaxLicensePerUser, 198 QOSMaxMemoryMinutesPerJob,
    199 QOSMaxMemoryPerJob, 200 QOSMaxMemoryPerNode, 201 QOSMaxMemoryPerUser, 202 QOSMaxNodeMinutesPerJob,
    203 QOSMaxNodePerJobLimit, 204 QOSMaxNodePerUserLimit, 205 QOSMaxSubmitJobPerUserLimit, 206 QOSMaxUnknownPerNode,
    207 QOSMaxWallDurationPerJobLimit, 208 QOSMinBilling, 209 QOSMinCpuNotSatisfied, 210 QOSMinGRES, 211 QOSMinLicense,
    212 QOSMinMemory, 213 QOSMinNode, 214 QOSUsageThreshold,
}
