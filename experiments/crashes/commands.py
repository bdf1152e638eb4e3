"""Every command that can be resumed, at a tiny size, and made-up files for them to read."""

from pathlib import Path

import numpy as np
import pandas as pd

# A command's name, with a word added where there are several cases. Some read the folder of an
# earlier one, by its name.
TINY = {
    "ppo-train": "ppo train --total-steps 1536 --num-envs 4 --num-steps 64 --hidden 8 "
    "--normalize-observations --eval-episodes 4",
    "ppo-train-gru": "ppo train --total-steps 768 --num-envs 4 --num-steps 32 --hidden 4 "
    "--memory gru --memory-size 4 --num-minibatches 2 --eval-episodes 4",
    "dqn-train": "dqn train --total-steps 768 --num-envs 4 --num-steps 32 --buffer-size 256 "
    "--batch-size 8 --hidden 4 --eval-episodes 4",
    "rice-train": "rice train --calibration regions.csv --negotiation --levels 3 --total-steps 144 "
    "--num-envs 2 --hidden 4 --eval-episodes 4",
    "rice-optimize": "rice optimize --policy rice-train --steps 50",
    "rice-ensemble": "rice ensemble --calibration regions.csv --draws 160 --chunk-size 32",
    "saoe-train": "saoe train --data bars.csv --ticks-per-step 3 --total-steps 192 --num-envs 8 "
    "--hidden 4",
    "td-nexting": "td nexting --data log.csv --timescales 2 --resolution 4 --tilings 2",
    "td-control": "td control --total-steps 600 --num-steps 100 --resolution 3 --tilings 2 "
    "--eval-episodes 4",
    "bridge-belief": "bridge belief boards.txt --total-steps 600 --batch-size 8 --hidden 2",
    "bridge-lead": "bridge lead --run bridge-belief --hand AKQJT98.AK.AK.AK --auction 7NT-AP "
    "--num-deals 120",
    "bridge-train": "bridge train boards.txt --imitation-steps 200 --imitation-batch-size 8 "
    "--total-steps 512 --num-envs 2 --num-steps 64 --num-minibatches 2 --hidden 2 --suit-width 2 "
    "--eval-boards 4",
    "bridge-bidder": "bridge bidder boards.txt --imitation-steps 200 --imitation-batch-size 8 "
    "--total-steps 384 --num-envs 4 --num-steps 32 --num-minibatches 2 --width 2 --depth 1 "
    "--estimated-deals 16 --estimator-steps 2 --eval-boards 4 --critic-width 4 --no-bfloat16",
    "bridge-solve": "bridge solve --num-deals 45",
    "pgmorl-train": "pgmorl train --env lqg2 --total-steps 192 --num-envs 4 --num-steps 8 "
    "--num-epochs 1 --warmup-iterations 2 --generation-iterations 2 --weight-step 0.5 --hidden 2 "
    "--normalize-observations --origin -9000 -9000",
}


def write_inputs(folder: Path) -> None:
    """The files that `TINY` names."""
    random = np.random.default_rng(0)
    (folder / "regions.csv").write_text(
        "region,xA_0,xg_A,xdelta_A,xK_0,xL_0,xL_a,xl_g,xsigma_0,xN\n"
        "north,9,0.06,0.2,45,1000,1100,0.04,0.25,4\n"
        "south,3,0.07,0.1,40,5700,8600,0.03,0.6,4\n"
    )

    days = pd.bdate_range("2024-01-01 10:00", periods=20, normalize=False)
    times = [day + pd.Timedelta(minutes=5 * bar) for day in days for bar in range(12)]
    close = (100 + 0.1 * random.normal(size=len(times)).cumsum()).round(2)
    bars = {"time": times, "close": close, "volume": 100 * random.integers(10, 99, len(times))}
    pd.DataFrame(bars).to_csv(folder / "bars.csv", index=False)

    phase = np.arange(200) / 4
    log = pd.DataFrame({"sine": np.sin(phase), "cosine": np.cos(phase)})
    log.round(3).to_csv(folder / "log.csv", index=False)

    # North opens its longest suit, all pass, and East leads its highest card.
    deals = random.permuted(np.tile(np.arange(52), (40, 1)), axis=1)
    longest = (deals[:, ::4, None] % 4 == np.arange(4)).sum(1).argmax(1)
    actions = np.c_[deals, 55 + longest, np.full((40, 3), 52), deals[:, 1::4].max(1)]
    np.savetxt(folder / "boards.txt", actions, "%d")
