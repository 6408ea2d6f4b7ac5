#!/bin/bash
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --time=1:00:00
#SBATCH --requeue
# For GPUs, run one task for each: --ntasks-per-node=4 --gres=gpu:4

# Submit it from a folder that every node sees. A job that is requeued resumes from its checkpoint.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" python examples/batch_job.py bootstrap.checkpoint

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" alba recover --distributed --model lba -f "v ~ match" \
    -p "v[match]=2:4" -p "v[mismatch]=0.5:1.8" -p B=0.4:1.2 -p A=0.3:1.2 -p t0=0.15:0.35 \
    --trials 600 --factor stimulus=left,right --repeats 100000 --out recovery.csv
