# The nodes that are picked for a reservation lie in one block, so that a job of its size can run there.
#user: root
#conf: TopologyPlugin=topology/block
#file: files/block/topology.conf
scontrol create reservation ReservationName=pair StartTime=now Duration=30 NodeCnt=2 Users=alice
case $(as alice salloc -Q --reservation=pair -N2 -t 5 printenv SLURM_JOB_NODELIST) in
'n[1,3]' | 'n[2,4]') echo "a job runs on both, in one block" ;;
esac
