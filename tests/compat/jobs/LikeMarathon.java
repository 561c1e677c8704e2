import com.google.protobuf.ByteString;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.apache.mesos.MesosNativeLibrary;
import org.apache.mesos.MesosSchedulerDriver;
import org.apache.mesos.Protos.Credential;
import org.apache.mesos.Protos.ExecutorInfo;
import org.apache.mesos.Protos.Filters;
import org.apache.mesos.Protos.FrameworkInfo;
import org.apache.mesos.Protos.MasterInfo;
import org.apache.mesos.Protos.Offer;
import org.apache.mesos.Protos.Status;
import org.apache.mesos.Protos.TaskInfo;
import org.apache.mesos.Protos.TaskState;
import org.apache.mesos.Protos.TaskStatus;
import org.apache.mesos.Scheduler;

/** LikeMarathon MASTER PRINCIPAL SECRET EXECUTOR_COMMAND: uses the driver as Marathon does. */
public final class LikeMarathon {
    private final Callbacks heard = new Callbacks();
    private final MesosSchedulerDriver driver;

    private LikeMarathon(String master, String principal, String secret) {
        FrameworkInfo.Builder info = FrameworkInfo.newBuilder().setUser("").setName("marathon")
            .setPrincipal(principal).setCheckpoint(true).addRoles("web").addRoles("batch");
        info.addCapabilitiesBuilder().setType(FrameworkInfo.Capability.Type.MULTI_ROLE);
        info.addCapabilitiesBuilder().setType(FrameworkInfo.Capability.Type.PARTITION_AWARE);
        driver = new MesosSchedulerDriver(heard.as(Scheduler.class), info.build(),
            List.of("web", "batch"), master, false,
            Credential.newBuilder().setPrincipal(principal).setSecret(secret).build());
    }

    private TaskStatus update(TaskState state) throws Exception {
        return heard.take("statusUpdate", TaskStatus.class, status -> status.getState() == state);
    }

    private void reconcileInventedTask() throws Exception {
        TaskStatus.Builder question = TaskStatus.newBuilder().setState(TaskState.TASK_LOST);
        question.getTaskIdBuilder().setValue("heartbeat");
        question.getSlaveIdBuilder().setValue("invented");
        driver.reconcileTasks(List.of(question.build()));
        TaskStatus answer = update(TaskState.TASK_UNKNOWN);
        Callbacks.require(answer.getTaskId().equals(question.getTaskId()), answer);
        driver.acknowledgeStatusUpdate(answer);
    }

    private TaskInfo launch(String command) throws Exception {
        driver.reviveOffers(List.of("batch"));
        Offer offer = (Offer) heard.take("resourceOffers", List.class).get(0);
        Callbacks.require(offer.getAllocationInfo().getRole().equals("batch"), offer);
        byte[] data = new byte[100000];
        new Random(1).nextBytes(data);
        TaskInfo.Builder task = TaskInfo.newBuilder().setName("echo").setSlaveId(offer.getSlaveId())
            .addAllResources(offer.getResourcesList()).setData(ByteString.copyFrom(data));
        task.getTaskIdBuilder().setValue("echo");
        ExecutorInfo.Builder executor = task.getExecutorBuilder();
        executor.getExecutorIdBuilder().setValue("echoer");
        executor.getCommandBuilder().setValue(command);
        Offer.Operation.Builder launch = Offer.Operation.newBuilder();
        launch.setType(Offer.Operation.Type.LAUNCH).getLaunchBuilder().addTaskInfos(task);
        driver.acceptOffers(List.of(offer.getId()), List.of(launch.build()),
            Filters.getDefaultInstance());
        driver.suppressOffers(List.of("batch"));
        return task.build();
    }

    private void talkTo(TaskInfo task) throws Exception {
        TaskStatus running = update(TaskState.TASK_RUNNING);
        Callbacks.require(running.getData().equals(task.getData()), "the data has changed");
        System.out.println("running");
        // The test restarts the agent now, which sends what is not acknowledged again.
        Callbacks.require(update(TaskState.TASK_RUNNING).getUuid().equals(running.getUuid()), "id");
        driver.acknowledgeStatusUpdate(running);
        heard.take("frameworkMessage", byte[].class);
        byte[] message = {0, -1, 10};
        driver.sendFrameworkMessage(task.getExecutor().getExecutorId(), task.getSlaveId(), message);
        Callbacks.require(Arrays.equals(heard.take("frameworkMessage", byte[].class), message), "");
        driver.killTask(task.getTaskId());
        driver.acknowledgeStatusUpdate(update(TaskState.TASK_KILLED));
        Callbacks.require(heard.take("executorLost", Integer.class) == 7 << 8, "the exit status");
    }

    private void run(String executorCommand) throws Exception {
        Callbacks.require(driver.start() == Status.DRIVER_RUNNING, "start");
        new Thread(() -> {
            try {
                System.out.println("error: " + heard.take("error", String.class));
                System.exit(driver.join() == Status.DRIVER_ABORTED ? 3 : 1);
            } catch (Exception impossible) {
                System.exit(1);
            }
        }).start();
        MasterInfo master = heard.take("registered", MasterInfo.class);
        MesosNativeLibrary.Version own = MesosNativeLibrary.version();
        System.out.println(master.getVersion() + " " + own.major + "." + own.minor);
        reconcileInventedTask();
        talkTo(launch(executorCommand));
        Callbacks.require(driver.stop(false) == Status.DRIVER_STOPPED, "stop");
        Callbacks.require(driver.join() == Status.DRIVER_STOPPED, "join");
    }

    public static void main(String[] arguments) {
        try {
            new LikeMarathon(arguments[0], arguments[1], arguments[2]).run(arguments[3]);
            System.exit(0);
        } catch (Exception | AssertionError failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }
}
