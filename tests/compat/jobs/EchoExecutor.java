import com.google.protobuf.ByteString;
import org.apache.mesos.Executor;
import org.apache.mesos.MesosExecutorDriver;
import org.apache.mesos.Protos.Status;
import org.apache.mesos.Protos.TaskID;
import org.apache.mesos.Protos.TaskInfo;
import org.apache.mesos.Protos.TaskState;
import org.apache.mesos.Protos.TaskStatus;

/** Sends its task's data back, and one message, and ends when the task is killed. */
public final class EchoExecutor {
    private static TaskStatus status(TaskID id, TaskState state, ByteString data) {
        return TaskStatus.newBuilder().setTaskId(id).setState(state).setData(data).build();
    }

    public static void main(String[] arguments) throws Exception {
        Callbacks heard = new Callbacks();
        MesosExecutorDriver driver = new MesosExecutorDriver(heard.as(Executor.class));
        driver.start();
        heard.take("registered", Object.class);
        TaskInfo task = heard.take("launchTask", TaskInfo.class);
        driver.sendStatusUpdate(status(task.getTaskId(), TaskState.TASK_RUNNING, task.getData()));
        heard.take("reregistered", Object.class);
        driver.sendFrameworkMessage("back".getBytes());
        driver.sendFrameworkMessage(heard.take("frameworkMessage", byte[].class));
        TaskID killed = heard.take("killTask", TaskID.class);
        driver.sendStatusUpdate(status(killed, TaskState.TASK_KILLED, ByteString.EMPTY));
        System.exit(driver.stop() == Status.DRIVER_STOPPED ? 7 : 1);
    }
}
